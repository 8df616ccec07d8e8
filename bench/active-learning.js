/**
 * Compares `setnet suggest` with random selection. For each dataset and seed, a model trained on 50
 * random pairs suggests 50 more training utterances. The models trained with these and with 50
 * random additions are scored by `tree` accuracy.
 *
 * Usage: npm run bench:suggest -- [--score-on held-out|test] [--seeds 1,2,3] [--data-dir DIR]
 */
import { parseArgs } from "node:util";
import { loadModel } from "#dist/inference/load-model.js";
import { evaluateModel } from "#dist/inference/evaluate.js";
import { suggestUtterances } from "#dist/inference/active-learning/suggest-utterances.js";
import { countOccurrences } from "#dist/common/collections.js";
import { mean } from "#dist/common/math.js";
import { Random } from "#dist/common/random.js";
import { MODEL_OPTIONS, readRows, trainCustomModel } from "./train-custom-model.js";

const DATASETS = { "geo-raw": "geo-raw/prolog-", "jobs-raw": "jobs-raw/" };
const SIZES = { initial: 50, added: 50, heldOut: 150 };

const { values: flags } = parseArgs({
  options: {
    ...MODEL_OPTIONS,
    "score-on": { type: "string", default: "held-out" },
    seeds: { type: "string", default: "1,2,3" },
  },
});

async function compareWithRandomSelection(prefix, seed) {
  const rows = new Random(seed, "suggest").toShuffled(await readRows(flags, `${prefix}train.tsv`));
  const evalRows =
    flags["score-on"] === "test"
      ? await readRows(flags, `${prefix}test.tsv`)
      : rows.splice(-SIZES.heldOut);
  const [initial, pool] = [rows.slice(0, SIZES.initial), rows.slice(SIZES.initial)];
  const unlabeled = pool.map(([utterance]) => utterance);
  const trainModel = async (added) =>
    loadModel(await trainCustomModel(flags, { rows: [...initial, ...added], unlabeled, seed }), {});

  const initialModel = await trainModel([]);
  const suggestions = await suggestUtterances(
    initialModel,
    countOccurrences(unlabeled),
    SIZES.added,
  );
  const suggested = suggestions.map(({ utterance }) => pool[unlabeled.indexOf(utterance)]);
  const scores = [];
  const randomModel = await trainModel(pool.slice(0, SIZES.added));
  for (const model of [initialModel, randomModel, await trainModel(suggested)]) {
    const { tokenizeUtterance, parseForm } = model.language;
    const pairs = evalRows.map(([text, form]) => ({
      utterance: tokenizeUtterance(text),
      form: parseForm(form),
    }));
    scores.push((await evaluateModel(model, pairs, { minConfidence: 0 })).accuracy.tree);
  }
  return [...scores, scores[2] - scores[1]];
}

const printRow = (cells) => console.unlabeled(`| ${cells.join(" | ")} |`);
const formatScores = (scores) => scores.map((score) => score.toFixed(1));

const header = ["data", "seed", "first 50", "with 50 random", "with 50 suggested", "gain"];
[header, header.map(() => "---")].forEach(printRow);
for (const [name, prefix] of Object.entries(DATASETS)) {
  const results = [];
  for (const seed of flags.seeds.split(",").map(Number)) {
    results.push(await compareWithRandomSelection(prefix, seed));
    printRow([name, seed, ...formatScores(results.at(-1))]);
  }
  const means = results[0].map((_, column) => mean(results.map((scores) => scores[column])));
  printRow([name, "mean", ...formatScores(means)]);
}
