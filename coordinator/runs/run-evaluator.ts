/** Evaluates a run on the test and dev sets. Workers receive the utterances, never the gold forms. */
import type { ParseResult } from "../../parser/confidence.js";
import { createDecodeBatches, type DecodeBatches } from "../../parser/decoding/decode-batches.js";
import {
  type Accuracy,
  computeAccuracy,
  computeAccuracyByType,
} from "../../parser/metrics/accuracy.js";
import { countEntityErrors } from "../../parser/metrics/entity-errors.js";
import { createLanguage, type Language } from "../../parser/notation/language.js";
import { type Pair, type Tokens, tokenSequencesEqual } from "../../parser/tokens.js";
import type { CurvePoint, RunResult } from "../../protocol/api/results.js";
import type { Prediction } from "../../storage/run-artifacts.js";
import type { Dataset } from "../../training/dataset.js";
import { computeEntityErrorRate } from "../../training/entity-lexicon.js";
import { shuffleForSubset } from "../../training/prepare-run-input.js";
import type { ModelRole, RunInput } from "../../training/run-plan.js";

export interface RunScores extends Pick<
  RunResult,
  | "accuracy"
  | "accuracyUnseen"
  | "entityErrorRate"
  | "accuracyByType"
  | "errorKinds"
  | "devAccuracy"
> {
  predictions: Prediction[];
  devPredictions: Prediction[];
}

/** Each `parses` argument holds the results for `getBatches`, concatenated in order. */
export class RunEvaluator {
  // Batched separately, so that each set scores exactly as under `setnet eval`.
  private readonly testBatches: DecodeBatches;
  private readonly devBatches: DecodeBatches;
  private readonly language: Language;

  constructor(
    private readonly dataset: Dataset,
    private readonly input: RunInput,
  ) {
    this.language = createLanguage(dataset);
    this.testBatches = createDecodeBatches(dataset.test.map((pair) => pair.utterance));
    this.devBatches = createDecodeBatches(dataset.dev?.map((pair) => pair.utterance) ?? []);
  }

  getBatches(role: ModelRole): Tokens[][] {
    return role === "final"
      ? [...this.testBatches.batches, ...this.devBatches.batches]
      : this.testBatches.batches;
  }

  computeTestMetrics(parses: ParseResult[]): CurvePoint["student"] {
    const { test } = this.dataset;
    const predicted = this.testBatches.inverseIndices.map((index) => parses[index].form);
    return {
      accuracy: this.computeAccuracy(predicted, test),
      entityErrorRate: computeEntityErrorRate(predicted, test, this.input),
    };
  }

  computeFinalScores(parses: ParseResult[]): RunScores {
    const { test, dev = [], entityRule } = this.dataset;
    const testParses = this.testBatches.inverseIndices.map((index) => parses[index]);
    const devStart = this.testBatches.batches.flat().length;
    const devParses = this.devBatches.inverseIndices.map((index) => parses[devStart + index]);
    const [predicted, devPredicted] = [testParses, devParses].map((setParses) =>
      setParses.map(({ form }) => form),
    );
    return {
      ...this.computeTestMetrics(parses),
      accuracyUnseen: this.computeUnseenAccuracy(predicted, this.computeUnseenMask(test)),
      accuracyByType: computeAccuracyByType(predicted, test, this.language),
      errorKinds: entityRule && countEntityErrors(predicted, test, this.input.labeled, entityRule),
      devAccuracy: dev.length > 0 ? this.computeAccuracy(devPredicted, dev) : undefined,
      predictions: this.createPredictions(testParses, test),
      devPredictions: this.createPredictions(devParses, dev),
    };
  }

  private createPredictions(parses: ParseResult[], pairs: Pair[]): Prediction[] {
    const isUnseen = this.computeUnseenMask(pairs);
    return pairs.map(({ utterance, form }, index) => ({
      utterance: utterance.join(" "),
      gold: this.language.formatForm(form),
      predicted: this.language.formatForm(parses[index].form),
      exact: tokenSequencesEqual(parses[index].form, form),
      tree: this.language.treesEqual(parses[index].form, form),
      unseen: isUnseen[index],
      doubts: this.dataset.notation && parses[index].doubts,
    }));
  }

  private computeUnseenMask(pairs: Pair[]): boolean[] {
    if (pairs.length === 0) return [];
    const getPairKey = ({ utterance, form }: Pair): string => JSON.stringify([utterance, form]);
    const { seed, labeled } = this.input;
    const seen = new Set(
      shuffleForSubset(this.dataset.train, seed).slice(0, labeled.length).map(getPairKey),
    );
    return pairs.map((pair) => !seen.has(getPairKey(pair)));
  }

  private computeUnseenAccuracy(
    predicted: Tokens[],
    isUnseen: boolean[],
  ): RunScores["accuracyUnseen"] {
    const selectUnseen = <Item>(items: Item[]): Item[] =>
      items.filter((_, index) => isUnseen[index]);
    const pairs = selectUnseen(this.dataset.test);
    if (pairs.length === 0) return undefined;
    return { ...this.computeAccuracy(selectUnseen(predicted), pairs), examples: pairs.length };
  }

  private computeAccuracy(predicted: Tokens[], pairs: Pair[]): Accuracy {
    const gold = pairs.map((pair) => pair.form);
    return computeAccuracy(predicted, gold, this.language);
  }
}
