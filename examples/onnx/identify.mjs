// Name a tree from its photos, with a model that was exported with --no-defaults.
//
//   npm install
//   node identify.mjs model.onnx PHOTO...

import { readFile } from "node:fs/promises";
import * as ort from "onnxruntime-web";
import protobuf from "protobufjs";
import sharp from "sharp";

/** ONNX Runtime gives JavaScript no metadata, so this reads that one field of the file. */
function metadataOf(file) {
  const { root } = protobuf.parse(`syntax = "proto3";
    message Entry { string key = 1; string value = 2; }
    message Model { repeated Entry metadata = 14; }`);
  const { metadata } = root.lookupType("Model").decode(file);
  return Object.fromEntries(metadata.map(({ key, value }) => [key, JSON.parse(value)]));
}

async function pixelsOf(path) {
  const upright = sharp(path).rotate().removeAlpha().toColourspace("srgb");
  const { data, info } = await upright.raw().toBuffer({ resolveWithObject: true });
  return new ort.Tensor("uint8", data, [info.height, info.width, 3]);
}

/** The outputs by name. Each photo is joined to the rows of those before it. */
async function identify(session, { species, row_length: rowLength }, paths) {
  let outputs = { rows: new ort.Tensor("float32", [], [0, rowLength]) };
  for (const path of paths) {
    outputs = await session.run({
      image: await pixelsOf(path),
      organ: new ort.Tensor("int32", [-1], []),
      earlier: outputs.rows,
      allowed: new ort.Tensor("bool", species.map(() => true)),
    });
  }
  return Object.fromEntries(Object.entries(outputs).map(([name, { data, dims }]) => [name, dims.length ? data : data[0]]));
}

function* lines({ refusal, verdict, mixed, confidences, shortlist }, metadata) {
  if (refusal >= 0) return yield metadata.refusals[refusal].reason;
  const name = metadata.verdicts[verdict]?.name;
  if (name) yield new Map(Object.entries(metadata.common_names.en)).get(name) ?? name;
  else yield mixed ? "These may be two trees" : "Not sure";
  const listed = [...confidences.keys()].filter((at) => shortlist[at]).sort((a, b) => confidences[b] - confidences[a]);
  for (const at of listed) yield `${Math.round(100 * confidences[at])}% ${metadata.species[at]}`;
}

function stop(message) {
  console.error(message);
  process.exit(1);
}

const [model, ...paths] = process.argv.slice(2);
if (!paths.length) stop("node identify.mjs model.onnx PHOTO...");
const file = await readFile(model), metadata = metadataOf(file);
const session = await ort.InferenceSession.create(file);
if (!session.inputNames.includes("earlier")) stop("Export the model with --no-defaults.");
for (const line of lines(await identify(session, metadata, paths), metadata)) console.log(line);
