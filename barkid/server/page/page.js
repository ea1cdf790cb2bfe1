// Names come from users' files and models, so they only ever enter the page as text nodes.

const CANDIDATES = 10, ALWAYS_SHOWN = 3;
const DOUBLE_TAP_MS = 500, PATIENCE_MS = 15_000;
const CHECK = "Check that barkid serve is running, and the connection.";
const HINTS = { bark: "Fill the photo with bark.", leaf: "Lay a leaf on plain paper.", flower: "Get close to a flower." };

const $ = (id) => document.getElementById(id);
const capital = (word) => word[0].toUpperCase() + word.slice(1);
let photos = []; // each { file, row, select }
let model = null;
let asking = new AbortController();
let removedAt = -Infinity;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function percent(share) {
  return share < 0.01 ? "<1%" : `${Math.min(99, Math.round(100 * share))}%`; // rounding must not claim certainty
}

// A slow upload looks like a frozen server, so after a while the user is told, and the request goes on.
async function call(route, onSlow, options = {}) {
  const slow = setTimeout(onSlow, PATIENCE_MS);
  try {
    const response = await fetch(route, options).catch(() => {
      throw new Error(`The server cannot be reached. ${CHECK}`);
    });
    const answer = await response.json().catch(() => null);
    options.signal?.throwIfAborted();
    if (!response.ok) throw new Error(answer?.detail ?? `The server failed (status ${response.status}).`);
    if (!answer) throw new Error(`The server's reply was cut off. ${CHECK}`);
    return answer;
  } finally {
    clearTimeout(slow);
  }
}

async function meetModel(signal) {
  model ??= await call("model", showSlow, { signal });
  $("knows").textContent = `This model knows ${model.species.length} species, and can name no other`;
  $("species").replaceChildren(...model.species.map((name) => make("li", {}, name)));
  const most = model.limits.photos, left = photos.length - most;
  if (left > 0) {
    const were = left > 1 ? `${left} were` : "was";
    setPhotos(photos.slice(0, most), `A tree can have ${most} photos, so the last ${were} left out.`);
  }
  for (const { select } of photos.filter(({ select }) => select.length === 1)) {
    select.append(...model.organs.map((organ) => new Option(capital(organ), organ)));
  }
  showHint();
}

function showHint() {
  $("hint").textContent = photos.length
    ? "Add more photos of the same tree."
    : model?.organs.map((organ) => HINTS[organ]).filter(Boolean).join(" ") ?? "";
}

function add(files) {
  if (!files.length) return;
  setPhotos([...photos, ...files.map(newPhoto)]);
  ask({ scroll: true });
}

function newPhoto(file) {
  const preview = make("img", { src: URL.createObjectURL(file), alt: "" });
  preview.onload = () => URL.revokeObjectURL(preview.src);
  preview.onerror = () => {
    preview.onload();
    Object.assign(preview, { onerror: null, src: "icon.svg" }); // barkid reads formats that browsers do not
  };
  const select = make("select", { ariaLabel: `Organ in ${file.name}`, onchange: () => ask() },
    new Option("Automatic", "auto"));
  const button = make("button", { type: "button", className: "plain", ariaLabel: `Remove ${file.name}` }, "Remove");
  const photo = { file, select, row: make("li", {}, preview, make("p", { className: "faint" }, file.name), select, button) };
  button.onclick = ({ timeStamp }) => {
    if (timeStamp - removedAt < DOUBLE_TAP_MS) return; // the next photo's button has moved under the finger
    removedAt = timeStamp;
    keep(photos.filter((other) => other !== photo), `Removed ${file.name}.`, photos);
  };
  return photo;
}

function setPhotos(list, notice = "", before = null) {
  photos = list;
  $("photos").replaceChildren(...photos.map((photo) => photo.row));
  $("restart").hidden = !photos.length;
  $("notice").textContent = notice;
  Object.assign($("undo"), { hidden: !before, onclick: () => keep(before) });
  showHint();
}

function keep(list, notice, before) {
  setPhotos(list, notice, before);
  $("choose").focus({ preventScroll: true }); // the button that had the focus is gone
  ask();
}

async function ask({ scroll = false } = {}) {
  asking.abort();
  const { signal } = (asking = new AbortController());
  if (photos.length) show("working", "Looking…");
  try {
    await meetModel(signal);
    if (!photos.length) return show("empty", "Add a photo to begin.");
    if (scroll) $("verdict").scrollIntoView({ block: "nearest" });
    const options = { method: "POST", body: form(), signal };
    const result = await call(`identify?top_k=${CANDIDATES}`, showSlow, options);
    showResult(result);
    // The reasons take many times longer than the answer, so they follow it.
    if (result.status === "ok") await askWhy(options);
  } catch (error) {
    if (!signal.aborted) show("error", "No answer", error.message);
  }
}

function form() {
  const most = model.limits.request_bytes;
  if (photos.reduce((sum, photo) => sum + photo.file.size, 0) > most) {
    throw new Error(`The photos are over ${most / 1e6} MB together. Remove some.`);
  }
  const body = new FormData();
  for (const { file, select } of photos) {
    body.append("images", file);
    body.append("organs", select.value);
  }
  return body;
}

async function askWhy(options) {
  const stuck = (why) => $("reasons").replaceChildren(
    make("p", { className: "faint" }, why), make("button", { type: "button", onclick: tryAgain }, "Try again"));
  $("why").hidden = false;
  $("reasons").replaceChildren(make("p", { className: "faint waiting" }, "Working out the reasons…"));
  try {
    const slow = () => stuck("Still waiting for the reasons, which take longer with more photos.");
    const { reasons } = await call(`explain?top_k=${CANDIDATES}`, slow, options);
    $("reasons").replaceChildren(...reasons.map(reasonsCard));
  } catch (error) {
    if (!options.signal.aborted) stuck(`No reasons: ${error.message}`);
  }
}

function tryAgain() {
  $("choose").focus({ preventScroll: true });
  ask();
}

function showSlow() {
  show("slow", "No reply yet", `Large photos take a while to send. ${CHECK}`);
}

function show(state, headline, detail = "") {
  $("answer").dataset.state = state;
  $("headline").textContent = headline;
  $("detail").textContent = detail;
  $("retry").hidden = !["error", "slow"].includes(state);
  $("why").hidden = true;
  for (const id of ["candidates", "notes", "reasons"]) $(id).replaceChildren();
}

function showResult(result) {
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
    ...result.notes, ...result.errors,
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
$("restart").onclick = () => keep([], "Started a new tree.", photos);
$("retry").onclick = tryAgain;
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") add([...event.dataTransfer.files]);
  });
}
ask();
