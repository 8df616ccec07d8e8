import type { InferenceModel } from "../parser/inference-model.js";
import { computeAccuracy, computeAccuracyByType } from "../parser/metrics/accuracy.js";
import type { Pair } from "../parser/tokens.js";
import { createErrorClassifier } from "./error-analysis.js";
import type { Evaluation, Mistake, SearchOptions } from "./public-types.js";

export async function evaluateModel(
  model: InferenceModel,
  pairs: readonly Pair[],
  { beam, minConfidence = model.minConfidence }: SearchOptions,
): Promise<Evaluation> {
  const { language } = model;
  const parses = await model.parse(
    pairs.map(({ utterance }) => utterance),
    { beam },
  );
  const confidences = parses.map(model.computeConfidence);
  const forms = parses.map(({ form }, i) => (confidences[i] < minConfidence ? [] : form));
  const classifyError = createErrorClassifier(model.config);
  const mistakes = pairs.flatMap((pair, i): Mistake[] => {
    if (language.treesEqual(forms[i], pair.form)) return [];
    const { kind, missing, extra } = classifyError(pair, forms[i]);
    const utterance = pair.utterance.join(" ");
    const expected = language.formatForm(pair.form);
    const parsed = forms[i].length > 0 ? language.formatForm(forms[i]) : null;
    return [{ kind, utterance, expected, parsed, confidence: confidences[i], missing, extra }];
  });
  const answeredCount = forms.filter((form) => form.length > 0).length;
  const gold = pairs.map(({ form }) => form);
  return {
    examples: pairs.length,
    minConfidence,
    accuracy: computeAccuracy(forms, gold, language),
    accuracyByType: computeAccuracyByType(forms, pairs, language),
    coverage: (100 * answeredCount) / pairs.length,
    precision: answeredCount > 0 ? (100 * (pairs.length - mistakes.length)) / answeredCount : null,
    mistakes,
  };
}
