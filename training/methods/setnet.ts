/** SETNet (Wang et al., 2020) and its two ablations. */
import { listAuxiliaryDecoderParameters } from "../../parser/models/registry.js";
import type { Recipe, TrainingMethod } from "../recipe.js";
import type { RunInput } from "../run-plan.js";
import type { Settings } from "../settings.js";
import {
  type AlternationSettings,
  type UnlabeledEpochFactory,
  createAuxiliaryEpochs,
  createPseudoLabelEpochs,
  getAlternationDefaults,
  planAlternatingEpochs,
} from "./epoch-schedule.js";
import { PARSING_DECODER_GROUP, Seq2seqSetup } from "./seq2seq-setup.js";

type EntityLexiconSettings = AlternationSettings & Pick<Settings, "auxiliaryWeight">;
type TargetGenerationSettings = AlternationSettings & Pick<Settings, "teacherWeight" | "emaDecay">;

const ENTITY_LEXICON_DEFAULTS = { auxiliaryWeight: 1 };
const TARGET_GENERATION_DEFAULTS = { teacherWeight: 0.1, emaDecay: 0.9 };

/** Entity lexicon learning (ELL), equation 3. */
function createEntityLexiconEpochs(
  setup: Seq2seqSetup,
  settings: EntityLexiconSettings,
): UnlabeledEpochFactory {
  const examples = setup.corpus.map((utterance) => ({
    source: setup.tokenizer.encodeSource(utterance),
    target: setup.tokenizer.encodeEntityTarget(utterance),
  }));
  const parameterGroups = [...setup.encoderGroups, setup.targetEmbeddingGroup, "0.ell"];
  const loss = { ...setup.supervisedObjective.loss, decoder: "ell", heads: [{ name: "ell" }] };
  const objective = { name: "entity-lexicon", parameterGroups, loss };
  return createAuxiliaryEpochs(setup, objective, examples, settings);
}

/** Target generation (TG), equation 4. */
function createTargetGenerationEpochs(
  setup: Seq2seqSetup,
  settings: TargetGenerationSettings,
): UnlabeledEpochFactory {
  const objective = { name: "target-generation", parameterGroups: [PARSING_DECODER_GROUP] };
  return createPseudoLabelEpochs(setup, objective, settings);
}

/** Each of the two unlabeled objectives is enabled by passing its settings. */
function createSetnetRecipe(
  input: RunInput,
  settings: AlternationSettings & Pick<Settings, "maxSteps">,
  { ell, tg }: { ell?: EntityLexiconSettings; tg?: TargetGenerationSettings },
): Recipe {
  const setup = new Seq2seqSetup(input, settings, input.unlabeled);
  const { architecture, targetEmbeddingGroup, dropout } = setup;
  const epochs = planAlternatingEpochs(setup, settings, [
    ell && createEntityLexiconEpochs(setup, ell),
    tg && createTargetGenerationEpochs(setup, tg),
  ]);
  return setup.createRecipe(epochs, {
    auxiliaryParameters: ell ? listAuxiliaryDecoderParameters(architecture, "0.ell", "target") : [],
    ...(tg && {
      teacherGroups: [targetEmbeddingGroup, PARSING_DECODER_GROUP],
      teacherDropout: dropout,
    }),
  });
}

export const setnetMethod: TrainingMethod<EntityLexiconSettings & TargetGenerationSettings> = {
  getDefaults: (context) => ({
    ...getAlternationDefaults(context),
    ...ENTITY_LEXICON_DEFAULTS,
    ...TARGET_GENERATION_DEFAULTS,
  }),
  createRecipe: (input, settings) =>
    createSetnetRecipe(input, settings, { ell: settings, tg: settings }),
};

export const setnetEllMethod: TrainingMethod<EntityLexiconSettings> = {
  getDefaults: (context) => ({ ...getAlternationDefaults(context), ...ENTITY_LEXICON_DEFAULTS }),
  createRecipe: (input, settings) => createSetnetRecipe(input, settings, { ell: settings }),
};

export const setnetTgMethod: TrainingMethod<TargetGenerationSettings> = {
  getDefaults: (context) => ({ ...getAlternationDefaults(context), ...TARGET_GENERATION_DEFAULTS }),
  createRecipe: (input, settings) => createSetnetRecipe(input, settings, { tg: settings }),
};
