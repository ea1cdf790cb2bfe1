// The exported model, off the main thread. It keeps nothing between calls but the model.

import { pixelsOf } from "./pixels.js";
import { read } from "./release.js";
import * as ort from "./runtime.js";

const NO_IMAGE = { rgb: new Uint8Array(), width: 0, height: 0 };
let session, metadata;

const methods = {
  async start(release) {
    const bytes = async (name) => new Uint8Array(await (await read(release, name)).arrayBuffer());
    // More threads need headers that many static hosts cannot send.
    Object.assign(ort.env.wasm, { numThreads: 1, wasmBinary: await bytes("runtime.wasm") });
    ort.env.logLevel = "error";
    session = await ort.InferenceSession.create(await bytes("model.onnx"));
    return (metadata = JSON.parse(await (await read(release, "model.json")).text()));
  },

  /** The row that stands for a photo from now on; or else why it cannot be read. */
  async predict({ file, organ }) {
    const image = await pixelsOf(file).catch((error) => error);
    if (image instanceof Error) return { error: image.message };
    return { row: (await run(image, metadata.organs.indexOf(organ), [])).rows };
  },

  aggregate: (rows) => run(NO_IMAGE, -1, rows),
};

async function run({ rgb, width, height }, organ, rows) {
  const { species, row_length: length } = metadata, earlier = new Float32Array(rows.length * length);
  rows.forEach((row, at) => earlier.set(row, at * length));
  const outputs = await session.run({
    image: new ort.Tensor("uint8", rgb, [height, width, 3]),
    organ: new ort.Tensor("int32", [organ], []),
    earlier: new ort.Tensor("float32", earlier, [rows.length, length]),
    allowed: new ort.Tensor("bool", species.map(() => true)),
  });
  return Object.fromEntries(Object.entries(outputs).map(([name, { data, dims }]) => [name, dims.length ? data : data[0]]));
}

let turn = Promise.resolve(); // a session runs one thing at a time, and one decoded photo is enough to hold
onmessage = ({ data: { method, given }, ports: [port] }) => {
  turn = turn.then(() => methods[method](given)).then(
    (answer) => port.postMessage({ answer }),
    (error) => port.postMessage({ failure: String(error?.message ?? error) }),
  );
};
