// The field log on the page: its list, and saving it as a file.

import { archives } from "./archive.js";
import { $, button, count, make, named, percent } from "./dom.js";
import { preview } from "./preview.js";
import { countTrees, loadTrees, saveTree } from "./store.js";
import { singleTap, tell } from "./toast.js";
import { localTime, whenAndWhere } from "./tree.js";

const DOWNLOAD_MS = 600_000;

/** `onOpen` and `onDelete` are called with a tree that the walker opens or deletes. */
export function fieldLog({ onOpen, onDelete }) {
  let saved = []; // the trees in the file that was just saved

  async function show() {
    const trees = await countTrees();
    $("log").hidden = !trees;
    $("log-count").textContent = `${count(trees, "tree")} on this device`;
    Object.assign($("clear"), { hidden: !saved.length, textContent: `Delete the ${count(saved.length, "saved tree")}` });
    $("trees").replaceChildren(...($("log-list").open ? (await loadTrees()).reverse().map(row) : []));
  }

  function row(tree) {
    const { id, species, answer, photos } = tree;
    const suggestion = answer ? [named(answer.name, answer.common_name), ` ${percent(answer.confidence)}`] : ["Not named"];
    return make("li", {},
      preview(photos[0]),
      make("p", {}, ...(species ? [named(species), " (confirmed)"] : suggestion)),
      make("p", { className: "faint" }, `${count(photos.length, "photo")}, ${whenAndWhere(tree)}`),
      make("div", { className: "buttons" },
        button("Open", () => onOpen(tree), { className: "plain", ariaLabel: `Open tree ${id}` }),
        button("Delete", singleTap(() => remove([tree])), { className: "plain", ariaLabel: `Delete tree ${id}` })));
  }

  async function keep(...trees) {
    saved = saved.filter((each) => trees.every(({ id }) => id !== each.id)); // the file no longer has all of it
    try {
      await Promise.all(trees.map(saveTree));
      await show();
    } catch (error) {
      tell(`The field log could not be written (${error?.name}). Save the log, and make room on this device.`);
    }
  }

  function remove(trees) {
    const before = trees.map(({ photos }) => photos);
    const setPhotos = (lists) => keep(...trees.map((tree, at) => Object.assign(tree, { photos: lists[at] ?? [] })));
    tell(`Deleted ${count(trees.length, "tree")}.`, () => setPhotos(before));
    setPhotos([]);
    trees.forEach(onDelete);
  }

  async function download() {
    const stem = `barkid-log-${localTime(new Date()).slice(0, 16).replace("T", "-").replace(":", "")}`;
    const trees = await loadTrees();
    let part = 0;
    for await (const archive of archives(trees)) {
      const href = URL.createObjectURL(archive);
      make("a", { href, download: `${stem}${part++ ? `-${part}` : ""}.zip` }).click();
      setTimeout(URL.revokeObjectURL, DOWNLOAD_MS, href);
    }
    saved = trees;
    await show();
  }

  $("save").onclick = async () => {
    $("save").disabled = true;
    await download().catch((error) => tell(`The log could not be saved: ${error.message}`));
    $("save").disabled = false;
  };
  $("clear").onclick = () => remove(saved);
  $("log-list").ontoggle = show;
  show().catch(() => tell("This browser lets the page keep no field log."));
  return { keep };
}
