// Names come from users' files and models, so they only ever enter the page as text nodes.

const CANDIDATES = 10, ALWAYS_SHOWN = 3;
const HINTS = { bark: "Fill the photo with bark.", leaf: "Lay a leaf on plain paper.", flower: "Get close to a flower." };

const $ = (id) => document.getElementById(id);
const capital = (word) => word[0].toUpperCase() + word.slice(1);
let photos = []; // each { file, row, select }
let model = null;
let asking = new AbortController();

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function percent(share) {
  return share < 0.01 ? "<1%" : `${Math.min(99, Math.round(100 * share))}%`; // rounding must not claim certainty
}

async function call(route, options) {
  const response = await fetch(route, options).catch(() => {
    throw new Error("The server cannot be reached. Check that barkid serve is running, and the connection.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.detail ?? `The server failed (status ${response.status}).`);
  return answer;
}

async function meetModel() {
  model ??= await call("model");
  $("knows").textContent = `This model knows ${model.species.length} species, and can name no other`;
  $("species").replaceChildren(...model.species.map((name) => make("li", {}, name)));
  showHint();
}

function showHint() {
  $("hint").textContent = photos.length
    ? "Add more photos of the same tree."
    : model?.organs.map((organ) => HINTS[organ]).filter(Boolean).join(" ") ?? "";
}

async function add(files) {
  if (!files.length) return;
  try {
    await meetModel();
  } catch (error) {
    return show("error", "No answer", error.message);
  }
  const room = model.limits.photos - photos.length;
  photos.push(...files.slice(0, room).map(newPhoto));
  const left = files.length - room;
  ask(left > 0 ? [`A tree can have ${model.limits.photos} photos, so the last ${left} were left out.`] : []);
  $("verdict").scrollIntoView({ block: "nearest" });
}

function newPhoto(file) {
  const preview = make("img", { src: URL.createObjectURL(file), alt: "" });
  preview.onload = () => URL.revokeObjectURL(preview.src);
  preview.onerror = () => {
    preview.onload();
    Object.assign(preview, { onerror: null, src: "icon.svg" }); // barkid reads formats that browsers do not
  };
  const options = model.organs.map((organ) => new Option(capital(organ), organ));
  const select = make("select", { ariaLabel: `Organ in ${file.name}`, onchange: () => ask() },
    new Option("Automatic", "auto"), ...options);
  const button = make("button", { type: "button", className: "plain", ariaLabel: `Remove ${file.name}` }, "Remove");
  const photo = { file, select, row: make("li", {}, preview, make("p", { className: "faint" }, file.name), select, button) };
  button.onclick = () => keep(photos.filter((other) => other !== photo));
  $("photos").append(photo.row);
  return photo;
}

function keep(kept) {
  photos = kept;
  $("photos").replaceChildren(...photos.map((photo) => photo.row));
  $("choose").focus(); // the button that had the focus is gone
  ask();
}

async function ask(notes = []) {
  asking.abort();
  const { signal } = (asking = new AbortController());
  $("restart").hidden = !photos.length;
  showHint();
  if (!photos.length) return show("empty", "Add a photo to begin.");
  const most = model.limits.request_bytes;
  if (photos.reduce((sum, photo) => sum + photo.file.size, 0) > most) {
    return show("error", "No answer", `The photos are over ${most / 1e6} MB together. Remove some.`);
  }
  show("working", "Looking…");
  const body = new FormData();
  for (const { file, select } of photos) {
    body.append("images", file);
    body.append("organs", select.value);
  }
  const post = (route) => call(`${route}?top_k=${CANDIDATES}`, { method: "POST", body, signal });
  let result;
  try {
    // The reasons take many times longer than the answer, so they follow it.
    result = await post("identify");
    signal.throwIfAborted();
    showResult(result, notes);
    if (result.status !== "ok") return;
    $("why").hidden = false;
    $("reasons").replaceChildren(make("p", { className: "faint waiting" }, "Working out the reasons…"));
    const { reasons } = await post("explain");
    signal.throwIfAborted();
    $("reasons").replaceChildren(...reasons.map(reasonsCard));
  } catch (error) {
    if (signal.aborted) return;
    if (result) $("reasons").replaceChildren(make("p", { className: "faint" }, `No reasons: ${error.message}`));
    else show("error", "No answer", error.message);
  }
}

function show(state, headline, detail = "") {
  $("answer").dataset.state = state;
  $("headline").textContent = headline;
  $("detail").textContent = detail;
  $("retry").hidden = state !== "error" || !photos.length;
  $("why").hidden = true;
  for (const id of ["candidates", "notes", "reasons"]) $(id).replaceChildren();
}

function showResult(result, notes) {
  const { candidates, shortlist, genus } = result;
  const known = result.status === "ok";
  photos.forEach(({ select }, at) => {
    const organ = select.value === "auto" && result.organs[at];
    select.options[0].text = organ ? `${capital(organ)} (auto)` : "Automatic";
  });
  if (known) {
    const sureness = `${percent(candidates[0].confidence)} likely, among ${result.among} known species.`;
    const others = shortlist.length > 1 ? ` The shortlist has ${shortlist.length}, and is right 9 times in 10.` : "";
    show("ok", candidates[0].species, sureness + others);
  } else {
    show("unknown", "Not recognised", `${result.reason} Try a closer, sharper photo.`);
  }
  // Species beside a photo that was not recognised would be taken for an answer.
  const shown = known ? candidates.slice(0, Math.max(ALWAYS_SHOWN, shortlist.length)) : [];
  $("candidates").replaceChildren(...shown.map((each) => candidateRow(each, shortlist.includes(each.species))));
  const remarks = [
    known && shortlist.length > shown.length && `Also on the shortlist: ${shortlist.slice(shown.length).join(", ")}.`,
    genus && `The genus is ${genus.name}: ${percent(genus.confidence)} likely.`,
    ...Object.entries(known ? result.by_organ : {}).filter(([, list]) => list.length)
      .map(([organ, [first]]) => `By ${organ} alone: ${first.species}, ${percent(first.confidence)}.`),
    ...notes, ...result.notes, ...result.errors,
  ];
  $("notes").replaceChildren(...remarks.filter(Boolean).map((remark) => make("li", {}, remark)));
}

function candidateRow({ species, confidence }, listed) {
  const bar = make("span", { className: "bar" });
  bar.style.setProperty("--share", `${100 * confidence}%`);
  return make("li", { className: listed ? "listed" : "" },
    make("span", { className: "name" }, species), make("span", { className: "share" }, percent(confidence)), bar);
}

function reasonsCard(reasons) {
  const words = Object.entries(reasons.words).flatMap(([aspect, word]) => [make("dt", {}, aspect), make("dd", {}, word)]);
  const similar = reasons.similar.map(({ species, picture }) =>
    make("li", { className: "name" }, make("img", { src: picture, alt: "" }), species));
  return make("article", { className: "card" },
    make("h3", {}, reasons.organ ? `${reasons.photo} (${reasons.organ})` : reasons.photo),
    make("figure", {},
      make("img", { src: reasons.picture, alt: "The photo, with the regions that speak most for the answer framed" }),
      make("figcaption", { className: "faint" }, reasons.where)),
    make("div", { className: "words" },
      make("dl", {}, ...words),
      make("p", {}, reasons.note),
      make("p", {}, reasons.contrast),
      similar.length && make("p", { className: "faint" }, "Most similar training photos"),
      make("ul", { className: "similar" }, ...similar)));
}

for (const [button, input] of [[$("take"), $("camera")], [$("choose"), $("files")]]) {
  button.onclick = () => input.click();
  input.onchange = () => {
    add([...input.files]);
    input.value = ""; // or the same file could not be chosen again
  };
}
$("restart").onclick = () => keep([]);
$("retry").onclick = () => {
  $("choose").focus();
  ask();
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") add([...event.dataTransfer.files]);
  });
}
meetModel().catch((error) => show("error", "No connection", error.message));
