// One tree at a time. The server saves each step before it answers, so what is shown is what is on disk.

import { $, button, count, make, named, percent } from "./dom.js";
import { apart, kindOf, neighbours, ordered } from "./queue.js";
import { searcher } from "./search.js";

const ROWS_AROUND = 60;
let survey = { trees: [] };
let queue = [];
let tree = null;
let mode = "name"; // or "part", or "merge"
let leaving = new Set();
let keys = {};
let pictures = new Map();
let search = () => [];
const undone = []; // for each saved step, the queue and the tree from before it

const photoAddress = (name, small) => `photo?${new URLSearchParams({ name: name.toWellFormed(), small })}`;
const isBusy = () => document.body.ariaBusy === "true";

async function call(route, body) {
  const options = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(route, options).catch(() => {
    throw new Error("barkid does not answer, so this step may not be saved. All earlier ones are. Run barkid review again.");
  });
  const answer = await response.json().catch(() => ({ detail: "barkid failed. See its terminal." }));
  if (!response.ok) throw Object.assign(new Error(answer.detail), { code: answer.code });
  return answer;
}

function take(state, before = queue, current = tree) {
  const place = Math.max(0, before.indexOf(current));
  survey = state;
  queue = ordered(state.trees, before, current);
  tree = queue.find((each) => each.key === current?.key) ?? queue[Math.min(place, queue.length - 1)];
}

/** Save a step. `then` takes up the answer, and gives the tree to show next. */
async function step(route, body, said, then) {
  if (isBusy()) return;
  document.body.ariaBusy = "true";
  try {
    const before = [queue, tree];
    const state = await call(route, { version: survey.version, row: tree.row, ...body });
    if (route === "undo") take(state, ...(undone.pop() ?? before));
    else take(state, ...before), undone.push(before);
    show(then?.() ?? tree);
    $("saved").textContent = said;
  } catch (error) {
    if (error.code === "sheet_changed") await call("trees").then(take).then(() => show(tree), () => {});
    $("saved").textContent = "";
    $("problem").textContent = error.message;
  } finally {
    document.body.ariaBusy = "false";
  }
}

const beside = (by) => queue[queue.indexOf(tree) + by] ?? tree;

function name(species) {
  const nextOpen = () => [...queue.slice(queue.indexOf(tree)), ...queue].find((each) => !each.species);
  step("name", { species }, `Saved: ${tree.tree} is ${species}.`, nextOpen);
}

function merge(other) {
  const kept = tree.row < other.row ? tree : other;
  const find = () => queue.find((each) => each.key === kept.key);
  step("merge", { other: other.row }, `Saved: ${tree.tree} and ${other.tree} are one tree.`, find);
}

function show(next, nextMode = "name") {
  [tree, mode, leaving] = [next, nextMode, new Set()];
  $("search").value = $("problem").textContent = "";
  document.activeElement?.blur();
  $("desk").hidden = !tree;
  $("empty").textContent = tree ? "" : `${survey.file} lists no photos.`;
  if (!tree) return;
  const of = (kind) => queue.filter((each) => kindOf(each) === kind).length;
  $("file").textContent = survey.file;
  $("tally").textContent = of("confirmed") === queue.length
    ? `All ${count(queue.length, "tree")} confirmed and saved`
    : `${of("confirmed")} of ${count(queue.length, "tree")} confirmed, ${of("doubtful")} doubtful left`;
  $("tree").textContent = tree.tree || `Row ${tree.row}`;
  $("where").textContent = [count(tree.photos.length, "photo"), tree.time].filter(Boolean).join(" · ");
  $("doubt").textContent = tree.species ? "" : tree.needs_review;
  showQueue();
  showPictures();
  showPanel();
}

function showQueue() {
  const at = queue.indexOf(tree);
  $("rows").replaceChildren(...queue.slice(Math.max(0, at - ROWS_AROUND), at + ROWS_AROUND).map((each) => {
    const state = make("span", { className: "state" }, each.species ? `✓ ${each.species}` : `${each.suggested || "unknown"}${each.needs_review ? "?" : ""}`);
    const row = button(each.tree || `Row ${each.row}`, () => isBusy() || show(each), { className: kindOf(each), ariaCurrent: each === tree, tabIndex: -1 });
    row.append(state);
    return make("li", {}, row);
  }));
  $("queue").scrollTop = $("rows").querySelector('[aria-current="true"]').offsetTop - $("queue").clientHeight / 3;
}

/** The next tree's photos load meanwhile. */
function showPictures() {
  const image = (photo) => pictures.get(photo) ?? make("img", { src: photoAddress(photo, false), alt: `${photo} cannot be shown` });
  pictures = new Map([...tree.photos, ...beside(1).photos.slice(0, 4)].map((photo) => [photo, image(photo)]));
  pictures.get(tree.photos[0]).onload = layOut;
  layOut();
  $("pictures").replaceChildren(...tree.photos.map((photo, at) => {
    const file = photo.split("/").pop();
    const frame = button(pictures.get(photo), () => (mode === "part" ? toggle(at) : enlarge(frame)), { ariaLabel: file });
    frame.append(make("span", {}, mode === "part" ? `${at + 1} · ${file}` : file));
    if (mode === "part") frame.ariaPressed = false;
    return frame;
  }));
}

/** As many across as show the photos largest, going by the first one's shape. */
function layOut() {
  const { naturalWidth, naturalHeight } = pictures.get(tree.photos[0]);
  const { clientWidth, clientHeight } = $("shown");
  const width = (across) => Math.min(
    clientWidth / across, (clientHeight / Math.ceil(Math.min(tree.photos.length, 6) / across)) * (naturalWidth / naturalHeight || 0.75),
  );
  const choices = [1, 2, 3].filter((across) => across <= tree.photos.length);
  $("pictures").style.setProperty("--across", choices.reduce((best, across) => (width(across) > width(best) ? across : best)));
}

function enlarge(frame) {
  frame.classList.toggle("enlarged");
  frame.blur(); // or Enter would press it again, and not confirm
}

function toggle(at) {
  if (!leaving.delete(at)) leaving.add(at);
  $("pictures").children[at].ariaPressed = leaving.has(at);
  showPanel();
  document.activeElement.blur();
}

/** A button, and the keys that press it. */
function action(label, pressed, onclick, properties = {}) {
  const element = button(label, () => isBusy() || onclick(), properties);
  element.append(make("kbd", { ariaHidden: true }, { ArrowLeft: "←", Escape: "Esc" }[pressed[0]] ?? pressed[0]));
  for (const key of pressed) keys[key.toLowerCase()] = () => element.click();
  return element;
}

function choice(at, onclick, ...content) {
  const isTyping = Boolean($("search").value.trim());
  const element = button(null, () => isBusy() || onclick(), { className: isTyping && !at ? "first" : "" });
  element.replaceChildren(...[!isTyping && make("kbd", { ariaHidden: true }, `${at + 1}`), ...content].filter(Boolean));
  keys[at + 1] = () => element.click();
  return element;
}

const label = (...content) => make("span", { className: "label" }, ...content);
const cancel = () => action("Cancel", ["Escape"], () => show(tree));

const PANELS = {
  name(typed) {
    // A share beside a photo that was not recognised would be taken for an answer.
    const guesses = tree.suggested ? tree.candidates : tree.candidates.map(([latin, common]) => [latin, common]);
    const found = typed ? [...search(typed).map(({ latin, common }) => [latin, common]), [typed, null]] : guesses;
    const choices = found.map(([latin, common, share], at) => {
      const isOwn = typed && at === found.length - 1;
      const element = choice(at, () => name(latin), label(isOwn ? `Use “${typed}” as typed` : named(latin, common)), share !== undefined && make("span", { className: "share" }, percent(share)));
      element.style.setProperty("--share", `${100 * (share ?? 0)}%`);
      return element;
    });
    const common = tree.species ? tree.common_name : tree.candidates.find(([latin]) => latin === tree.suggested)?.[1];
    const offered = tree.species || tree.suggested;
    const question = offered ? [tree.species ? "Confirmed: " : "", named(offered, common), tree.species ? "" : "?"] : ["Which tree is this?"];
    const [enter, onEnter] = typed ? ["Take the first", () => name(found[0][0])]
      : tree.species ? ["Next", () => show(beside(1))] : ["Confirm", () => name(offered)];
    return [question, choices, [
      action(enter, ["Enter"], onEnter, { className: "main", disabled: !offered && !typed }),
      action("Back", ["ArrowLeft"], () => show(beside(-1)), { disabled: beside(-1) === tree }),
      action("Skip", ["S", "ArrowRight"], () => show(beside(1)), { disabled: beside(1) === tree }),
      action("Undo", ["U", "Z"], () => step("undo", {}, "The last step is undone."), { disabled: !survey.can_undo }),
      action("Part", ["P"], () => show(tree, "part"), { disabled: tree.photos.length < 2 }),
      action("Merge", ["M"], () => show(tree, "merge"), { disabled: queue.length < 2 }),
    ]];
  },
  part() {
    tree.photos.forEach((_, at) => (keys[at + 1] = () => toggle(at)));
    const part = () => step("part", { photos: [...leaving] }, `Saved: ${tree.tree} is parted in two.`);
    const disabled = !leaving.size || leaving.size === tree.photos.length;
    return [["Choose the photos of the other tree."], [], [
      action(`Part with ${count(leaving.size, "photo")}`, ["Enter"], part, { className: "main", disabled }), cancel(),
    ]];
  },
  merge(typed) {
    const choices = neighbours(tree, queue, typed).map((other, at) => choice(
      at, () => merge(other),
      make("img", { src: photoAddress(other.photos[0], true), alt: "" }),
      label(`${other.tree} `, make("i", {}, other.species || other.suggested), make("small", {}, apart(tree, other))),
    ));
    return [["Which is the same tree?"], choices, [cancel()]];
  },
};

function showPanel() {
  keys = mode === "part" ? {} : { "/": () => $("search").focus() };
  const [question, choices, actions] = PANELS[mode]($("search").value.trim());
  $("question").replaceChildren(...question);
  $("choices").replaceChildren(...choices.map((each) => make("li", {}, each)));
  $("actions").replaceChildren(...actions);
  $("search").hidden = mode === "part";
  $("search").placeholder = mode === "merge" ? "A tree’s id or name  /" : "Search any name  /";
}

$("search").oninput = showPanel;
document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const choices = [...$("choices").querySelectorAll("button")];
  const enlarged = document.querySelector(".enlarged");
  let act = null;
  if (enlarged && key === "escape") act = () => enlarge(enlarged);
  else if (key === "escape") act = () => isBusy() || show(tree);
  else if (key === "arrowdown" || key === "arrowup") act = () => choices[choices.indexOf(event.target) + (key === "arrowup" ? -1 : 1)]?.focus();
  else if (event.target === $("search")) act = key === "enter" && event.target.value.trim() ? () => choices[0]?.click() : null;
  else if (key === "enter" && event.target.closest("button")) act = null;
  else if (key === "z" || key === "/" || !(event.ctrlKey || event.metaKey || event.altKey)) act = Object.hasOwn(keys, key) && keys[key];
  if (!act) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) act(); // a key held down must not confirm trees unseen
};

try {
  take(await call("trees"));
  show(tree);
  search = searcher(await call("names"));
  if ($("search").value) showPanel();
} catch (error) {
  $("empty").textContent = error.message;
}
