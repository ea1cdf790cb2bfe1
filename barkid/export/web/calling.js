// Call the methods of worker.js.

const STOPPED = "The model has stopped. This device may be short of memory.";

/** Gives `ask(method, given)`. A failure ends the worker, as WebAssembly that has run out of memory does not recover. */
export function startWorker(onStop) {
  const worker = new Worker("worker.js", { type: "module" }), waiting = new Set();
  let failure;
  const stop = (why) => {
    if (!failure) onStop();
    failure = new Error(why ? `${STOPPED} (${why})` : STOPPED);
    worker.terminate();
    for (const reject of waiting) reject(failure);
  };
  worker.onerror = ({ message }) => stop(message);
  return (method, given) => new Promise((resolve, reject) => {
    if (failure) throw failure;
    const { port1: mine, port2: theirs } = new MessageChannel();
    waiting.add(reject);
    mine.onmessage = ({ data }) => {
      mine.close();
      if ("failure" in data) return stop(data.failure);
      waiting.delete(reject);
      resolve(data.answer);
    };
    worker.postMessage({ method, given }, [theirs]);
  });
}
