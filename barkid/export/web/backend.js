// The back end of a static site, in place of that of `barkid serve`: the model runs in a worker on this device.

import { currentRelease, update } from "./installing.js";

export const privacy = "Photos stay on this device.";
export const about = ({ lang, signal }) => call("about", { lang }, signal);
export const explain = null;

/** A photo at a time, so that one which has been removed meanwhile is not worked on. */
export async function identify(photos, { lang, signal }) {
  for (const photo of photos) await call("predict", { photo }, signal);
  return call("identify", { photos, lang }, signal);
}

let starting = null;
const waiting = new Set(); // how to fail each call that the worker has not answered

async function call(method, given, signal) {
  const worker = await (starting ??= start().catch((error) => {
    starting = null; // so that trying again goes on with the download
    throw error;
  }));
  signal?.throwIfAborted();
  return ask(worker, method, given);
}

async function start() {
  const release = await currentRelease(), worker = new Worker("worker.js", { type: "module" });
  worker.onerror = () => {
    starting = null;
    for (const fail of waiting) fail(new Error("The model has stopped. This device may be short of memory."));
  };
  try {
    await ask(worker, "start", release);
    return worker;
  } catch (error) {
    worker.terminate();
    throw error;
  } finally {
    (globalThis.ononline = () => update(release))(); // also after a failure, which the next release may mend
  }
}

function ask(worker, method, given) {
  const { port1: mine, port2: theirs } = new MessageChannel();
  return new Promise((resolve, reject) => {
    waiting.add(reject);
    mine.onmessage = ({ data: { answer, failure } }) => {
      waiting.delete(reject);
      mine.close();
      if (failure) reject(new Error(failure));
      else resolve(answer);
    };
    worker.postMessage({ method, given }, [theirs]);
  });
}
