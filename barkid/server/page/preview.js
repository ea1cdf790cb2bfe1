// A photo's thumbnail, which the log keeps. Given the photos themselves, a browser holds on to 50 MB for each.

import { make } from "./dom.js";

const SIDE = 216;
let turn = Promise.resolve(); // one decoded photo at a time

export function preview(photo) {
  const image = make("img", { alt: "", src: photo.thumbnail ?? "icon.svg" });
  if (!photo.thumbnail) {
    turn = turn
      .then(async () => void (image.src = photo.thumbnail ??= await thumbnailOf(photo.file)))
      .catch(() => {}); // barkid reads formats that browsers do not
  }
  return image;
}

async function thumbnailOf(file) {
  const bitmap = await createImageBitmap(file), side = Math.min(bitmap.width, bitmap.height);
  const pen = make("canvas", { width: SIDE, height: SIDE }).getContext("2d", { willReadFrequently: true });
  pen.imageSmoothingQuality = "medium";
  pen.drawImage(bitmap, (bitmap.width - side) / 2, (bitmap.height - side) / 2, side, side, 0, 0, SIDE, SIDE);
  bitmap.close();
  return pen.canvas.toDataURL("image/jpeg", 0.7);
}
