/** The baselines of the SETNet paper. */
import { arange } from "../../common/collections.js";
import type { LossSpec } from "../../parser/models/network.js";
import {
  listAuxiliaryDecoderParameters,
  listHeadParameters,
} from "../../parser/models/registry.js";
import type { EpochPlan, Objective, TrainingMethod } from "../recipe.js";
import type { Settings } from "../settings.js";
import {
  type AlternationSettings,
  createAuxiliaryEpochs,
  createPseudoLabelEpochs,
  getAlternationDefaults,
  getLearningRate,
  interleaveEpochs,
  limitToMaxSteps,
  planAlternatingEpochs,
} from "./epoch-schedule.js";
import {
  getSeq2seqDefaults,
  PARSING_DECODER_GROUP,
  type Seq2seqSettings,
  Seq2seqSetup,
} from "./seq2seq-setup.js";

export const supervisedMethod: TrainingMethod<Seq2seqSettings> = {
  getDefaults: getSeq2seqDefaults,
  createRecipe(input, settings) {
    const setup = new Seq2seqSetup(input, settings, []);
    return setup.createRecipe(
      limitToMaxSteps(setup, 1, (epochs) => interleaveEpochs(setup, epochs)),
    );
  },
};

/** Epochs of the self-training stage, as a fraction of those of the supervised stage. */
const SELF_TRAINING_EPOCH_FRACTION = 0.2;

/** Trains to completion, pseudo-labels the corpus once, then continues on the union. */
export const selfTrainingMethod: TrainingMethod<Seq2seqSettings> = {
  getDefaults: getSeq2seqDefaults,
  createRecipe(input, settings) {
    const labeledTexts = new Set(input.labeled.map((pair) => pair.utterance.join(" ")));
    const corpus = input.unlabeled.filter((utterance) => !labeledTexts.has(utterance.join(" ")));
    const setup = new Seq2seqSetup(input, settings, corpus);
    const objective: Objective = {
      ...setup.supervisedObjective,
      name: "self-training",
      unlabeled: true,
      batchSize: setup.batchSize,
      sampleBatches: (count, random, labels) =>
        setup.sampleSupervisedBatches(
          [...setup.labeledExamples, ...setup.createPseudoLabeledExamples(labels)],
          count,
          random,
        ),
    };
    const steps = Math.ceil((setup.labeledExamples.length + corpus.length) / setup.batchSize);
    const planSelfTraining = (epochs: number): EpochPlan[] =>
      arange(corpus.length > 0 ? Math.ceil(SELF_TRAINING_EPOCH_FRACTION * epochs) : 0).map(
        (epoch) => ({
          objective,
          steps,
          pseudoLabels: epoch === 0 ? "new" : "last",
          getStepUpdate: () => ({ rate: getLearningRate(settings, 1 + epoch / epochs) }),
        }),
      );
    return setup.createRecipe(
      limitToMaxSteps(setup, 1, (epochs) => [
        ...interleaveEpochs(setup, epochs),
        ...planSelfTraining(epochs),
      ]),
    );
  },
};

/** `setnet-ell` with the utterance itself as the target. */
export const autoEncoderMethod: TrainingMethod<
  AlternationSettings & Pick<Settings, "auxiliaryWeight">
> = {
  getDefaults: (context) => ({ ...getAlternationDefaults(context), auxiliaryWeight: 1 }),
  createRecipe(input, settings) {
    const setup = new Seq2seqSetup(input, settings, input.unlabeled);
    const sources = setup.corpus.map((utterance) => setup.tokenizer.encodeSource(utterance));
    const heads = [{ name: "echo" }];
    const loss: LossSpec = { decoder: "echo", side: "source", heads, smoothing: 0 };
    const parameterGroups = [...setup.encoderGroups, "0.echo"];
    const objective = { name: "auto-encoding", parameterGroups, loss };
    const examples = sources.map((source) => ({ source, target: source }));
    const createEpoch = createAuxiliaryEpochs(setup, objective, examples, settings);
    const epochs = planAlternatingEpochs(setup, settings, [createEpoch, undefined]);
    const auxiliaryParameters = listAuxiliaryDecoderParameters(
      setup.architecture,
      "0.echo",
      "source",
    );
    return setup.createRecipe(epochs, { auxiliaryParameters });
  },
};

const RESTRICTED_VIEWS = [
  { name: "blinkered", attentionDropout: 0.5 },
  { name: "future", lookAhead: 1 },
];

/**
 * Cross-view training for seq2seq (Clark et al., 2018). Two auxiliary output heads with restricted
 * views are trained on the parser's beam search output, which also updates the shared layers.
 */
export const crossViewMethod: TrainingMethod<
  AlternationSettings & Pick<Settings, "teacherWeight">
> = {
  getDefaults: (context) => ({ ...getAlternationDefaults(context), teacherWeight: 0.3 }),
  createRecipe(input, settings) {
    const setup = new Seq2seqSetup(input, settings, input.unlabeled);
    const headGroups = RESTRICTED_VIEWS.map(({ name }) => `0.${name}`);
    const parameterGroups = [
      ...setup.encoderGroups,
      setup.targetEmbeddingGroup,
      `${PARSING_DECODER_GROUP}.trunk`,
      ...headGroups,
    ];
    const loss = { ...setup.supervisedObjective.loss, heads: RESTRICTED_VIEWS };
    const objective = { name: "cross-view", parameterGroups, loss };
    const createEpoch = createPseudoLabelEpochs(setup, objective, settings);
    const epochs = planAlternatingEpochs(setup, settings, [undefined, createEpoch]);
    const auxiliaryParameters = headGroups.flatMap((name) =>
      listHeadParameters(setup.architecture, name, "target"),
    );
    return setup.createRecipe(epochs, { auxiliaryParameters });
  },
};
