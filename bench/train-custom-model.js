/** Trains `setnet-plus` on raw sentences in this process, without cross-validation. */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { writeModel } from "#dist/storage/model-store.js";
import { getPaperSettings } from "#dist/datasets/custom/create-dataset.js";
import { selectEngine } from "#dist/kernels/node/select-engine.js";
import { createRunPlan } from "#dist/training/create-run-plan.js";
import { createLanguage } from "#dist/parser/notation/language.js";
import { inferNotation } from "#dist/parser/notation/infer-notation.js";
import { prepareRunInput } from "#dist/training/prepare-run-input.js";
import { readBuildHash } from "#dist/worker-node/build-hash.js";
import { trainAllEpochs } from "./train-in-process.js";

export const MODEL_OPTIONS = {
  "data-dir": { type: "string", default: process.env.SETNET_DATA_DIR ?? "data" },
  /** Cache directory for trained models. */
  models: { type: "string", default: join("runs", "bench", readBuildHash().slice(0, 12)) },
};

/** Reads `[utterance, form]` rows from a TSV file. */
export async function readRows(flags, file) {
  const text = await readFile(join(flags["data-dir"], file), "utf8");
  return text
    .trim()
    .split("\n")
    .map((line) => line.split("\t"));
}

/** Returns the model's directory. */
export async function trainCustomModel(flags, { rows, unlabeled = [], seed = 1, set = {} }) {
  const hash = createHash("sha256").update(JSON.stringify([rows, unlabeled, seed, set]));
  const directory = join(flags.models, hash.digest("hex").slice(0, 12));
  if (existsSync(join(directory, "model.json"))) return directory;

  const notation = inferNotation(rows.map(([, form]) => form));
  const languageConfig = { notation, unorderedOperators: ["and", "or", ","] };
  const { tokenizeUtterance, parseForm } = createLanguage(languageConfig);
  const train = rows.map(([utterance, form]) => ({
    utterance: tokenizeUtterance(utterance),
    form: parseForm(form),
  }));
  const paperSettings = getPaperSettings(train.length);
  const dataset = { name: "bench", ...languageConfig, train, test: [], unlabeled, paperSettings };
  const request = { labeled: train.length, method: "setnet-plus", seed, set };
  const plan = createRunPlan(prepareRunInput(dataset, request));
  const { engine } = await selectEngine("auto", { gpu: "none" });
  const trainer = plan.createTrainer(engine);
  await trainAllEpochs(plan, trainer);
  await writeModel(directory, plan.exportModel(await trainer.readState()));
  engine.dispose();
  return directory;
}
