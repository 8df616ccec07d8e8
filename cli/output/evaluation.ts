import type { Evaluation, Mistake } from "../../inference/public-types.js";
import { sortBy } from "../../common/collections.js";
import { formatAccuracy, formatCount } from "../../common/format.js";
import { formatTable } from "../../common/text-table.js";
import { toSingleLine } from "../../common/escape.js";

function formatMisprediction(mistake: Mistake): string {
  const { utterance, expected, parsed, confidence, missing, extra } = mistake;
  const details = [
    ["expected", expected],
    ["parsed", parsed ?? ""],
    ["missing", missing.join(" ")],
    ["extra", extra.join(" ")],
  ].flatMap(([label, text]) => (text ? `    ${label.padEnd(8)}  ${toSingleLine(text)}` : []));
  const heading = `  ${toSingleLine(utterance)}  (confidence ${confidence.toFixed(2)})`;
  return [heading, ...details].join("\n");
}

/** Lists the `maxShown` most confident errors of each category, since those do the most harm. */
export function formatEvaluation(evaluation: Evaluation, maxShown: number): string {
  const { examples, accuracy, accuracyByType, coverage, precision, mistakes, minConfidence } =
    evaluation;
  const scores = [
    `${formatCount(examples, "example")}: exact ${formatAccuracy(accuracy.exact)}, tree ${formatAccuracy(accuracy.tree)}`,
  ];
  if (precision !== null && coverage < 100) {
    scores.push(
      `${formatAccuracy(coverage)} got a form, and ${formatAccuracy(precision)} of those are correct`,
    );
  }
  if (minConfidence > 0 && coverage < 100) {
    scores.push(
      `A confidence below ${minConfidence} counts as no parse; --min-confidence 0 scores every best parse.`,
    );
  }
  if (accuracyByType) {
    const rows = accuracyByType.map((row) => [
      toSingleLine(row.type),
      String(row.examples),
      formatAccuracy(row.exact),
      formatAccuracy(row.tree),
    ]);
    const header = ["question type", "examples", "exact", "tree"];
    scores.push("", formatTable([header, undefined, ...rows], ["left", "right", "right", "right"]));
  }
  if (mistakes.length === 0) return scores.join("\n");

  const kinds = sortBy(
    [...Map.groupBy(mistakes, ({ kind }) => kind)],
    ([, errors]) => -errors.length,
  );
  const counts = formatTable(
    [
      ["mistake", "count"],
      undefined,
      ...kinds.map(([kind, errors]) => [kind, String(errors.length)]),
    ],
    ["left", "right"],
  );
  const sections = kinds.flatMap(([kind, errors]) => {
    const mostConfident = sortBy(errors, ({ confidence }) => -confidence).slice(0, maxShown);
    const title = `${kind}: ${mostConfident.length} of ${errors.length}`;
    return mostConfident.length > 0
      ? [title, ...mostConfident.map(formatMisprediction)].join("\n")
      : [];
  });
  return [scores.join("\n"), counts, ...sections].join("\n\n");
}
