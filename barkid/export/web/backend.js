// The back end of a static site, in place of that of `barkid serve`: the model runs in a worker on this device.

import { startWorker } from "./calling.js";
import { currentRelease, update } from "./installing.js";
import { described, resultOf } from "./result.js";

const predictions = new WeakMap(); // by file and organ, so that the network sees each photo of a tree once
let release; // one for the page's life, as rows of two models cannot be joined
let starting = null;

export const privacy = "Photos stay on this device.";
export const about = async ({ lang }) => described((await started()).metadata, lang);
export const explain = null;

/** A photo at a time, so that one which has been removed meanwhile is not worked on. */
export async function identify(photos, { lang, signal }) {
  const { ask, metadata } = await started(), outcomes = [];
  for (const photo of photos) {
    signal?.throwIfAborted();
    outcomes.push({ name: photo.file.name, ...await predicted(photo, ask) });
  }
  const rows = outcomes.filter(({ row }) => row).map(({ row }) => row);
  if (!rows.length) throw new Error(outcomes.map(({ error }) => error).join("\n"));
  return resultOf(await ask("aggregate", rows), outcomes, metadata, lang);
}

function predicted({ file, organ }, ask) {
  const own = predictions.get(file) ?? predictions.set(file, new Map()).get(file);
  if (!own.has(organ)) own.set(organ, ask("predict", { file, organ }));
  own.get(organ).then(({ row }) => row, () => null).then((row) => row || own.delete(organ)); // may be tried again
  return own.get(organ);
}

function started() {
  return (starting ??= start().catch((error) => {
    starting = null; // so that trying again goes on with the download
    throw error;
  }));
}

async function start() {
  release ??= await currentRelease();
  const ask = startWorker(() => (starting = null));
  try {
    return { ask, metadata: await ask("start", release) };
  } finally {
    (globalThis.ononline = () => update(release))(); // also after a failure, which the next release may mend
  }
}
