// The tree in hand. Each change to it is written to the field log, and new photos are put to the back end.

import { show, showResult } from "./answer.js";
import * as backend from "./backend.js";
import { $ } from "./dom.js";
import { fieldLog } from "./log.js";
import { listenForLanguage, meetModel, model, speciesCalled } from "./model.js";
import { listenForPhotos, showOrgans, showPhotos } from "./photos.js";
import { showReasons } from "./reasons.js";
import { treeInHand } from "./settings.js";
import { loadTrees } from "./store.js";
import { refocus, tell } from "./toast.js";
import { currentPosition, newPhoto, newTree, whenAndWhere } from "./tree.js";

let tree = newTree();
let asking = new AbortController();

const log = fieldLog({
  onOpen(opened) {
    tell();
    takeUp(opened);
    scrollTo(0, 0);
  },
  onDelete: ({ id }) => id === tree.id && takeUp(newTree()),
});

function takeUp(next) {
  tree = next;
  treeInHand.set(tree.id);
  $("own-name").value = tree.species;
  showTree();
  return ask();
}

function showTree() {
  showPhotos(tree.photos, model.organs, { onRemove: remove, onOrgan: setOrgan });
  $("record").hidden = !tree.photos.length;
  showRecord();
}

function showRecord() {
  $("when").textContent = whenAndWhere(tree);
  $("locate").hidden = !isSecureContext; // browsers give a position only over HTTPS
}

function record(changes, changed = tree) {
  log.keep(Object.assign(changed, changes));
  showRecord();
}

function setPhotos(photos, changed = tree) {
  record({ photos, answer: null }, changed);
  return takeUp(changed);
}

async function add(files, justTaken) {
  const read = await Promise.allSettled(files.map((file) => newPhoto(file, model.limits.request_bytes)));
  const photos = read.flatMap(({ value }) => value ?? []);
  tell(read.flatMap(({ reason }) => reason?.message ?? []).join(" "));
  if (!photos.length) return;
  const all = [...tree.photos, ...photos];
  if (!tree.photos.length) tree = newTree(all);
  if (justTaken) place(photos[0]); // a photo from the gallery may have been taken anywhere
  navigator.storage?.persist(); // or a browser that is short of room may drop the log
  setPhotos(all);
  $("verdict").scrollIntoView({ block: "nearest" });
}

function remove(photo) {
  const changed = tree, before = tree.photos;
  tell(`Removed ${photo.file.name}.`, () => setPhotos(before, changed));
  setPhotos(before.filter((other) => other !== photo));
  refocus();
}

function setOrgan(photo, organ) {
  photo.organ = organ;
  record({ answer: null });
  ask();
}

function splitOff() {
  const changed = tree, before = tree.photos, last = before.slice(-1), next = newTree(last);
  record({ photos: before.slice(0, -1), answer: null });
  tell(`Moved ${last[0].file.name} to a new tree.`, () => {
    record({ photos: [] }, next);
    setPhotos(before, changed);
  });
  setPhotos(last, next);
  answerQuietly(changed);
}

async function answerQuietly(other) {
  const { photos } = other;
  const result = await backend.identify(photos, { lang: model.lang, onSlow() {} }).catch(() => null);
  if (result && other.photos === photos) record({ answer: result.verdict }, other);
}

async function place(photo) {
  const owner = tree;
  photo.position = await currentPosition().catch(() => null);
  if (owner.photos.includes(photo)) record({ position: owner.position ?? photo.position }, owner);
}

async function locate() {
  const located = tree;
  record({ position: await currentPosition() }, located);
}

async function ask() {
  asking.abort();
  const { signal } = (asking = new AbortController());
  const onSlow = (advice) => signal.aborted || show("slow", "No reply yet", advice);
  if (tree.photos.length) show("working", "Looking…");
  else show("empty", "Add a photo to begin.");
  try {
    const before = model;
    await meetModel({ signal, onSlow });
    signal.throwIfAborted();
    if (model !== before) showTree();
    if (!tree.photos.length) return show("empty", "Add a photo to begin.");
    const photos = withinLimits(), options = { lang: model.lang, signal, onSlow };
    const result = await backend.identify(photos, options);
    signal.throwIfAborted();
    record({ answer: result.verdict });
    showOrgans(result.organs);
    showResult(result, model);
    if (result.status === "ok" && !result.mixed && backend.explain) {
      await showReasons((slow) => backend.explain(photos, { ...options, onSlow: slow }), model, signal, tryAgain);
    }
  } catch (error) {
    if (!signal.aborted) show("error", "No answer", error.message);
  }
}

function withinLimits() {
  const { photos: most, request_bytes: mostBytes } = model.limits, left = tree.photos.length - most;
  if (left > 0) {
    record({ photos: tree.photos.slice(0, most) });
    showTree();
    tell(`A tree can have ${most} photos, so the last ${left > 1 ? `${left} were` : "was"} left out.`);
  }
  if (tree.photos.reduce((sum, { file }) => sum + file.size, 0) > mostBytes) {
    throw new Error(`The photos are over ${mostBytes / 1e6} MB together. Remove some.`);
  }
  return tree.photos;
}

function tryAgain() {
  refocus();
  ask();
}

$("restart").onclick = () => {
  const finished = tree;
  if (!finished.answer) answerQuietly(finished);
  tell("The last tree is in the field log.", () => takeUp(finished));
  takeUp(newTree());
  refocus();
};
$("retry").onclick = tryAgain;
$("split").onclick = splitOff;
$("confirm").onclick = () => record({ species: ($("own-name").value = tree.answer.name) });
$("own-name").oninput = () => record({ species: speciesCalled($("own-name").value) });
$("locate").onclick = () => locate().catch((error) =>
  tell(error.code === error.PERMISSION_DENIED ? "This page is not allowed your position." : "No position was found."));
$("privacy").textContent = backend.privacy;
listenForLanguage(ask);
addEventListener("online", () => $("retry").hidden || ask());

const resumed = loadTrees(treeInHand.get() ?? "").catch(() => []).then(([kept]) => {
  takeUp(kept ?? tree);
});
listenForPhotos((files, justTaken) => resumed.then(() => add(files, justTaken)));
