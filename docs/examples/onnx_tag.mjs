// Tag a text in Node: npm install onnxruntime-web && node onnx_tag.mjs MODEL_DIRECTORY TEXT
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const [directory, text] = process.argv.slice(2);
const session = await ort.InferenceSession.create(readFileSync(`${directory}/model.onnx`));
// The JavaScript API does not show a graph's metadata; config.json has the same names.
const names = JSON.parse(readFileSync(`${directory}/config.json`, "utf8")).id2label;

const characters = [...text]; // code points, not UTF-16 units
const { labels } = await session.run({
  code_points: new ort.Tensor("int32", characters.map((c) => c.codePointAt(0)), [1, characters.length]),
  lengths: new ort.Tensor("int32", [characters.length], [1]),
});
const words = [];
characters.forEach((character, index) => {
  const name = names[labels.data[index]];
  if (name.startsWith("B-")) words.push(["", name.slice(2)]);
  words.at(-1)[0] += character;
});
console.log(words.map((pair) => pair.join("/")).join(" "));
