// The photos of the tree in hand, and the ways to add one.

import { $, button, capital, make } from "./dom.js";
import { preview } from "./preview.js";
import { singleTap } from "./toast.js";

const HINTS = { bark: "Fill the photo with bark.", leaf: "Get close to a leaf.", flower: "Get close to a flower." };

/** `onAdd` is given the files, and whether the camera has just taken them. */
export function listenForPhotos(onAdd) {
  for (const [opener, input] of [[$("take"), $("camera")], [$("choose"), $("files")]]) {
    opener.onclick = () => input.click();
    input.onchange = () => {
      onAdd([...input.files], input === $("camera"));
      input.value = ""; // or the same file could not be chosen again
    };
  }
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dropping", name === "dragover");
      if (name === "drop") onAdd([...event.dataTransfer.files], false);
    });
  }
}

export function showPhotos(photos, organs, { onRemove, onOrgan }) {
  $("photos").replaceChildren(...photos.map((photo) => {
    const { file, organ } = photo;
    const choices = [...new Set([...organs, organ])].filter(Boolean);
    const select = make("select", { ariaLabel: `Organ in ${file.name}`, onchange: () => onOrgan(photo, select.value || null) },
      new Option("Automatic", ""), ...choices.map((each) => new Option(capital(each), each, false, each === organ)));
    return make("li", {}, preview(photo), make("p", { className: "faint" }, file.name), select,
      button("Remove", singleTap(() => onRemove(photo)), { className: "plain", ariaLabel: `Remove ${file.name}` }));
  }));
  $("hint").textContent = photos.length
    ? "Add more photos of the same tree."
    : organs.map((organ) => HINTS[organ]).filter(Boolean).join(" ");
}

/** What the model took each photo for. */
export function showOrgans(organs) {
  $("photos").querySelectorAll("select").forEach((select, at) => {
    select.options[0].text = organs[at] && !select.value ? `${capital(organs[at])} (auto)` : "Automatic";
  });
}
