// From a photo's file to the upright RGB pixels that the model takes.

const LONG_SIDE = 1000; // the model shrinks it further, and does so with barkid's own filter
const LEAST_SIDE = 8;

export async function pixelsOf(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name}: not a photo that this browser can read.`);
  });
  try {
    if (Math.min(bitmap.width, bitmap.height) < LEAST_SIDE) throw new Error(`${file.name}: too small to be a photo.`);
    const scale = Math.min(1, LONG_SIDE / Math.max(bitmap.width, bitmap.height));
    const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
    const pen = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    Object.assign(pen, { fillStyle: "grey", imageSmoothingQuality: "medium" }).fillRect(0, 0, width, height);
    pen.drawImage(bitmap, 0, 0, width, height);
    return { rgb: withoutAlpha(pen.getImageData(0, 0, width, height).data), width, height };
  } finally {
    bitmap.close();
  }
}

function withoutAlpha(rgba) {
  const rgb = new Uint8Array(rgba.length / 4 * 3);
  for (let from = 0, to = 0; to < rgb.length; from++) if (from % 4 < 3) rgb[to++] = rgba[from];
  return rgb;
}
