/** Exports a workload for bench/pytorch/, with the same initial weights, batches and rates. */
import { writeFile } from "node:fs/promises";
import { createRunPlan } from "#dist/training/create-run-plan.js";
import { createDecodeBatches } from "#dist/parser/decoding/decode-batches.js";
import { PRUNING_MARGINS } from "#dist/parser/decoding/batch-decoder.js";
import { GRADIENT_CLIP } from "#dist/training/trainer.js";
import { RESERVED_ID_COUNT } from "#dist/parser/tokenizers/vocabulary.js";
import { END_ID, START_ID } from "#dist/parser/tokens.js";

export async function writePytorchJob({ input, test, warmUpSteps, stateFile }, path) {
  const plan = createRunPlan(input);
  const { recipe, tokenizer, layout } = plan;
  const { architecture, coding, beam, maxTokens } = recipe.modelConfig;
  const getPenalties = (utterance) => {
    const penalties = new Float32Array(architecture.targetSize);
    tokenizer.writeTokenPenalties(utterance, penalties);
    return [...penalties];
  };
  const encodeBatches = ({ batches, inverseIndices }) => ({
    batches: batches.map((batch) => batch.map((utterance) => tokenizer.encodeSource(utterance))),
    penalties: tokenizer.hasReranker ? batches.map((batch) => batch.map(getPenalties)) : undefined,
    inverseIndices,
  });
  const reserved = Array(RESERVED_ID_COUNT).fill("");
  const job = {
    ...(stateFile ? { objectives: {}, epochs: [] } : exportSchedule(plan)),
    warmUpSteps,
    architecture,
    parameters: layout.student,
    weightsFile: stateFile ?? `${path}.weights`,
    optimizer: recipe.optimizer,
    clip: GRADIENT_CLIP,
    teacher: { dropout: recipe.teacherDropout, isExported: recipe.exportedRole === "teacher" },
    corpus: encodeBatches(plan.corpus),
    test: encodeBatches(createDecodeBatches(test)),
    // The PyTorch side can detokenize only the word-level tokenizer.
    words: coding.kind === "plain" ? [...reserved, ...coding.words] : undefined,
    tokens: coding.kind === "plain" ? [...reserved, ...coding.tokens] : undefined,
    search: {
      width: beam,
      count: tokenizer.hasReranker ? beam : 1,
      margin: tokenizer.hasReranker ? PRUNING_MARGINS.reranked : PRUNING_MARGINS.best,
      maxTokens,
      start: START_ID,
      end: END_ID,
      depthChanges: tokenizer.depthChanges,
      penalties: getPenalties([]),
    },
  };
  if (!stateFile)
    await writeFile(job.weightsFile, plan.createInitialState().slice(0, layout.weightCount));
  await writeFile(path, JSON.stringify(job));
}

/** A pseudo-label epoch has no `batches`: PyTorch builds them from its own pseudo-labels. */
function exportSchedule(plan) {
  const objectives = {};
  const exampleIndices = new Map();
  const epochs = plan.epochs.map(({ plan: epochPlan, steps, teacherVersion }) => {
    const { name, loss, dropout, batchSize, parameterGroups } = epochPlan.objective;
    const objective = (objectives[name] ??= {
      decoder: loss.decoder,
      smoothing: loss.smoothing,
      dropout,
      batchSize,
      decoderOnly: parameterGroups.join() === "0.parser",
      sources: [],
      targets: [],
    });
    const getExampleIndex = (example) => {
      if (!exampleIndices.has(example)) {
        exampleIndices.set(example, objective.sources.push(example.source) - 1);
        objective.targets.push(example.target);
      }
      return exampleIndices.get(example);
    };
    const updates = Array.from({ length: epochPlan.steps }, (_, step) =>
      epochPlan.getStepUpdate(step),
    );
    const batches = teacherVersion
      ? undefined
      : updates.map((_, step) => plan.getBatch(steps.start + step).map(getExampleIndex));
    return { objective: name, updates, batches };
  });
  return { objectives, epochs };
}
