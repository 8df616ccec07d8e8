/** Classifies mispredicted forms by error category, for any notation. */
import { countOccurrences } from "../common/collections.js";
import { getEntityRule, type ModelConfig } from "../parser/model-config.js";
import { matchesOperator } from "../parser/notation/canonicalize.js";
import { isEntity } from "../parser/notation/entity-mentions.js";
import { isNumberLiteral, isStringLiteral } from "../parser/notation/lexer.js";
import { type Pair, type Tokens, isPlaceholder } from "../parser/tokens.js";
import { computeTextKey } from "../parser/values/words.js";
import type { Mistake, MistakeKind } from "./public-types.js";

type ErrorClassification = Pick<Mistake, "kind" | "missing" | "extra">;

/** Brackets, separators and variables, in custom and benchmark notations. */
const STRUCTURAL_TOKEN_PATTERN = /^([()[\]{},;]|[$?]\w+)$/;

function subtractMultiset(tokens: Tokens, others: Tokens): string[] {
  const counts = countOccurrences(others);
  return tokens.filter((token) => counts.set(token, (counts.get(token) ?? 0) - 1).get(token)! < 0);
}

export function createErrorClassifier(
  config: ModelConfig,
): (pair: Pair, parsed: Tokens) => ErrorClassification {
  const { surface, unorderedOperators } = config;
  const entityRule = getEntityRule(config);
  const knownNames = new Set(surface?.names.map(([token]) => token));
  const conjunctions = surface?.unorderedOperators ?? unorderedOperators;

  /** A value is copied from the utterance rather than generated from the target vocabulary. */
  function isValue(token: string, sentence: string): boolean {
    if (entityRule) return isEntity(token, entityRule);
    if (!surface) return isPlaceholder(token) || isNumberLiteral(token);
    if (knownNames.has(token)) return false;
    if (isNumberLiteral(token) || isStringLiteral(token, surface.notation)) return true;
    return surface.notation.family === "slots"
      ? !token.startsWith("[")
      : ` ${sentence} `.includes(` ${computeTextKey(token.split(":")[0])} `);
  }

  return ({ utterance, form }, parsed) => {
    if (parsed.length === 0) return { kind: "no parse", missing: [], extra: [] };
    const sentence = computeTextKey(utterance.join(" "));
    const diffTokens = (selectValues: boolean): Omit<ErrorClassification, "kind"> => {
      const [expected, actual] = [form, parsed].map((tokens) =>
        tokens.filter(
          (token) =>
            !STRUCTURAL_TOKEN_PATTERN.test(token) &&
            !matchesOperator(token, conjunctions) &&
            isValue(token, sentence) === selectValues,
        ),
      );
      return {
        missing: subtractMultiset(expected, actual),
        extra: subtractMultiset(actual, expected),
      };
    };
    const [predicates, values] = [diffTokens(false), diffTokens(true)];
    const [hasMissing, hasExtra] = [predicates.missing.length > 0, predicates.extra.length > 0];
    if (hasMissing || hasExtra) {
      const kind: MistakeKind = `${hasMissing && hasExtra ? "wrong" : hasMissing ? "missing" : "extra"} predicate`;
      return { kind, ...predicates };
    }
    const valuesDiffer = values.missing.length + values.extra.length > 0;
    return { kind: valuesDiffer ? "wrong value" : "structure", ...values };
  };
}
