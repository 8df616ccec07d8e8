/**
 * The benchmark cases, by group. A case has a `title` and `prepare()`, which returns
 * `measure(backend)` and optionally `operationCount` (the timed steps or calls), `flops`,
 * `score(forms)` and `comparesForms`.
 */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { loadDataset } from "#dist/datasets/benchmarks/load-dataset.js";
import { memoize } from "#dist/common/collections.js";
import { createSplicedUtterances } from "./synthetic-data.js";
import { readProcessResult, measureCommand, measureServer } from "./subprocess.js";
import { countMatmulFlops } from "./matmul-efficiency.js";
import { writePytorchJob } from "./pytorch-job.js";
import { createSweepCase } from "./sweep-case.js";
import * as workloads from "./workloads.js";

const MODELS = {
  LSTM: { model: "lstm", embedding: 100, hidden: 150 },
  Transformer: { model: "transformer", embedding: 128, hidden: 512, layers: 2, heads: 4 },
};
const ODD_WIDTHS = {
  LSTM: { embedding: 77, hidden: 202 },
  Transformer: { embedding: 93, hidden: 334, heads: 3 },
};
const FULL_SIZE = { model: "transformer", embedding: 512, hidden: 2048, layers: 6, heads: 8 };
const FULL_BATCH = { batch: 390, shardSize: 98 };
const SHORT = { words: 10, tokens: 20, vocabulary: 200 };
const LONG = { ...SHORT, words: 50, tokens: 200 };
const LARGE_VOCABULARY = { ...SHORT, vocabulary: 20000 };
/** Approximately the shape of MSParS with 8,000 BPE merges. */
const MSPARS = { words: 12, tokens: 20, vocabulary: 10000, pairs: 2000 };
const CALL_COUNT = 300;
const LINES_PER_REQUEST = 1000;

export function createBenchmarkCases(options, directory) {
  const { dataset: name, labeled, lines: lineCount, dataDir, gpu } = options;
  const getDataset = memoize((name) => loadDataset(name, { dataDir }));
  let jobCount = 0;

  /** Writes the workload's job files for setnet and for PyTorch. */
  async function writeJob(workload) {
    const stem = join(directory, String(jobCount++));
    await writeFile(`${stem}.json`, JSON.stringify(workload));
    await writePytorchJob(workload, `${stem}.pytorch.json`);
    return { stem, model: workload.model };
  }

  async function prepareWorkload(workload, properties) {
    const job = await writeJob(workload);
    return { measure: (backend) => readProcessResult(backend.run(job)), ...properties };
  }

  const createStepCase = (title, shape, set) => ({
    title: `Step, ${title}`,
    prepare() {
      const workload = workloads.createStepWorkload(shape, set, gpu);
      const operationCount = workload.input.settings.steps - workload.warmUpSteps;
      return prepareWorkload(workload, { operationCount, flops: countMatmulFlops(workload) });
    },
  });

  const createRunCase = (title, request) => ({
    title: `Whole run, ${title}`,
    async prepare() {
      const dataset = await getDataset(name);
      const workload = workloads.createRunWorkload(dataset, { labeled, ...request });
      return prepareWorkload(workload, { score: workloads.createScorer(workload) });
    },
  });

  /** Without dropout, all back ends must reach the same total loss. */
  const createAgreementCase = (title, method, set) => ({
    title,
    async prepare() {
      const request = { labeled: 100, method, set: { ...set, steps: 10, dropout: 0, average: 1 } };
      const workload = workloads.createRunWorkload(await getDataset(name), request);
      return prepareWorkload({ ...workload, test: [] });
    },
  });

  const getTrainedWorkload = memoize(async (model) => {
    const request = { labeled, set: { model, average: 1 } };
    return workloads.createTrainedWorkload(await getDataset(name), request, directory);
  });
  const getSentences = memoize(async (count) => {
    const utterances = (await getDataset(name)).train.map(({ utterance }) => utterance);
    return createSplicedUtterances(utterances, count);
  });

  const createLabelingCase = (title, model) => ({
    title: `Labelling 10,000 sentences, ${title}`,
    async prepare() {
      const test = (await getSentences(10_000)).map((line) => line.split(" "));
      const workload = await getTrainedWorkload(model);
      return prepareWorkload({ ...workload, test }, { comparesForms: true });
    },
  });

  /** `parse(backend, job, lines)` measures one interface. */
  const createParsingCase = (title, parse, count, operationCount) => ({
    title: `Parsing, ${title}`,
    async prepare() {
      const job = await writeJob(await getTrainedWorkload("lstm"));
      const lines = await getSentences(count);
      await writeFile(`${job.stem}.txt`, lines.join("\n"));
      const measure = (backend) => parse(backend, job, lines);
      return { measure, operationCount, comparesForms: true };
    },
  });
  const viaLibrary = (size) => (backend, job) =>
    readProcessResult(backend.call(job, `${job.stem}.txt`, String(size)));
  const viaCommand = (backend, job, lines) => measureCommand(backend.command(job), lines);
  const viaHttp = (size) => (backend, job, lines) => measureServer(backend.serve(job), lines, size);
  const lineCountLabel = `${lineCount.toLocaleString("en")} sentences`;

  const plus = { members: 1, rounds: 0 };
  return {
    agreement: [
      createAgreementCase("LSTM", "supervised", {}),
      createAgreementCase("Transformer", "supervised", { model: "transformer", warmup: 0.5 }),
      createAgreementCase("`setnet-plus`", "setnet-plus", plus),
    ],
    steps: Object.entries(MODELS).flatMap(([model, sizes]) => [
      ...[20, 256].flatMap((batch) =>
        Object.entries({ short: SHORT, long: LONG }).map(([length, shape]) =>
          createStepCase(`${model}, ${batch} ${length}`, shape, { ...sizes, batch }),
        ),
      ),
      createStepCase(`${model}, odd widths`, SHORT, { ...sizes, ...ODD_WIDTHS[model], batch: 20 }),
      createStepCase(`${model}, 20,000 tokens`, LARGE_VOCABULARY, { ...sizes, batch: 20 }),
    ]),
    labelling: [
      createLabelingCase("LSTM", "lstm"),
      createLabelingCase("Transformer", "transformer"),
    ],
    runs: [
      createRunCase("`supervised`", {}),
      createRunCase("`setnet`", { method: "setnet" }),
      createRunCase("`setnet-plus`", { method: "setnet-plus", set: plus }),
      createRunCase("Transformer", { set: { model: "transformer", average: 1 } }),
    ],
    parsing: [
      createParsingCase("command, start to answer", viaCommand, 1),
      createParsingCase("library, one sentence", viaLibrary(1), CALL_COUNT, CALL_COUNT),
      createParsingCase("HTTP, one sentence", viaHttp(1), CALL_COUNT, CALL_COUNT),
      createParsingCase(`command, ${lineCountLabel}`, viaCommand, lineCount),
      createParsingCase(`library, ${lineCountLabel}`, viaLibrary(lineCount), lineCount),
      createParsingCase(`HTTP, ${lineCountLabel}`, viaHttp(LINES_PER_REQUEST), lineCount),
    ],
    "full-size": [
      createStepCase("full-size Transformer, 8,192 tokens", MSPARS, {
        ...FULL_SIZE,
        ...FULL_BATCH,
      }),
      {
        title: "Beam search, full-size Transformer, 16 sentences",
        prepare: () =>
          workloads.createUntrainedWorkload(MSPARS, FULL_SIZE, 16, directory).then(prepareWorkload),
      },
    ],
    sweep: [createSweepCase({ getDataset, writeJob, directory }, options)],
  };
}
