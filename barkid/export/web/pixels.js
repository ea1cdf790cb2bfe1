// From a photo's file to the upright RGB pixels that the model takes.

const LONGEST_SIDE = 1500; // the model shrinks it further
const LEAST_SIDE = 8;

export async function pixelsOf(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name}: not a photo that this browser can read.`);
  });
  try {
    if (Math.min(bitmap.width, bitmap.height) < LEAST_SIDE) throw new Error(`${file.name}: too small to be a photo.`);
    // By halves, as in a larger step Firefox skips pixels, which gives bark a grain that it lacks.
    let pen = drawn(bitmap);
    while (isLarge(pen.canvas)) {
      const { canvas } = pen;
      pen = drawn(canvas);
      canvas.width = 0; // frees it now
    }
    const { data, width, height } = pen.getImageData(0, 0, pen.canvas.width, pen.canvas.height);
    return { rgb: withoutAlpha(data), width, height };
  } finally {
    bitmap.close();
  }
}

const isLarge = ({ width, height }) => Math.max(width, height) > LONGEST_SIDE;

/** At half its size if it is large, and on grey, as barkid shows a network what is transparent. */
function drawn(picture) {
  const [width, height] = [picture.width, picture.height].map((side) => (isLarge(picture) ? Math.ceil(side / 2) : side));
  const pen = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  Object.assign(pen, { fillStyle: "grey" }).fillRect(0, 0, width, height);
  pen.drawImage(picture, 0, 0, width, height);
  return pen;
}

function withoutAlpha(rgba) {
  const rgb = new Uint8Array(rgba.length / 4 * 3);
  for (let from = 0, to = 0; to < rgb.length; from++) if (from % 4 < 3) rgb[to++] = rgba[from];
  return rgb;
}
