// The field log as barkid reads it: a zip of the photos, with a manifest that has a row for each.

import { zip } from "./zip.js";

const HEADINGS = "path tree organ species time latitude longitude accuracy suggested confidence".split(" ");
const MOST_BYTES = 2e9;
const FORMULA = /^'*(\s*[=+\-@]|[\t\r])/; // what a spreadsheet would run, as in barkid/data/writing.py

/** One zip, or for a very long log several, each with whole trees. */
export async function* archives(trees, mostBytes = MOST_BYTES) {
  let part = [], bytes = 0;
  for (const tree of trees) {
    const own = tree.photos.reduce((sum, { file }) => sum + file.size, 0);
    if (part.length && bytes + own > mostBytes) {
      yield archive(part);
      [part, bytes] = [[], 0];
    }
    part.push(tree);
    bytes += own;
  }
  yield archive(part);
}

function archive(trees) {
  const rows = [HEADINGS], entries = [];
  for (const { id, time, position, photos, answer, species } of trees) {
    photos.forEach(({ file, organ }, at) => {
      const path = `photos/${id}/${at + 1}${file.name.match(/\.[a-z]{3,4}$/i)?.[0].toLowerCase() ?? ".jpg"}`;
      entries.push([path, file]);
      rows.push([
        path, id, organ, species, time, rounded(position?.latitude, 6), rounded(position?.longitude, 6),
        rounded(position?.accuracy, 0), answer?.name, rounded(answer?.confidence, 4),
      ]);
    });
  }
  const lines = rows.map((row) => `${row.map(cell).join(",")}\n`);
  return zip([["manifest.csv", new File(["\ufeff", ...lines], "manifest.csv")], ...entries]);
}

const rounded = (number, digits) => number && Number(number.toFixed(digits));

function cell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
