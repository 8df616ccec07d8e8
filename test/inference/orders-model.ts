/** A small model of the example files, trained in this process. */
import { join } from "node:path";
import { trainCustomModel } from "../../bench/train-custom-model.js";
import { readTextPairs } from "../../datasets/formats/pair-file.js";
import { ROOT } from "../../scripts/root.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

export const getExamplePath = (name) => join(ROOT, "examples", name);

export async function trainOrdersModel() {
  const { pairs } = await readTextPairs(getExamplePath("orders/pairs.csv"));
  const rows = pairs.map(({ text }) => [text.utterance, text.form]);
  const set = { hidden: 48, embedding: 32, steps: 400, members: 1 };
  return trainCustomModel({ models: createTemporaryDirectory() }, { rows, set });
}
