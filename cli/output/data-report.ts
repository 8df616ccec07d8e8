/** The text output of `setnet data check`. Lists other than invalid rows are truncated; `--json` has them in full. */
import { formatRowError } from "../../datasets/formats/table.js";
import type { DataReport, Locations, TrainOverlap } from "../../datasets/custom/data-report.js";
import { formatCount, formatInteger } from "../../common/format.js";

const MAX_LISTED_ITEMS = 20;
const NOTATION_LABELS: Record<DataReport["notation"], string> = {
  prefix: "S-expressions",
  call: "calls, as in Prolog or FunQL",
  sql: "SQL",
  slots: "bracketed intents and slots",
  json: "JSON",
};

const quoteText = (text: string): string => JSON.stringify(text);
const formatLine = (line: number, file?: string): string =>
  file ? `${line} of ${file}` : `${line}`;

function formatLineNumbers({ lines, files }: Locations): string {
  const listed = lines
    .slice(0, MAX_LISTED_ITEMS)
    .map((line, index) => formatLine(line, files?.[index]));
  return `line${lines.length > 1 ? "s" : ""} ${listed.join(", ")}${lines.length > MAX_LISTED_ITEMS ? " and more" : ""}`;
}

function formatSection(title: string, items: string[], maxItems = MAX_LISTED_ITEMS): string {
  const more =
    items.length > maxItems ? [`and ${items.length - maxItems} more, which --json lists`] : [];
  const lines = [...items.slice(0, maxItems), ...more].map((item) => `  ${item}`);
  return [`${title}: ${formatInteger(items.length)}`, ...lines].join("\n");
}

function formatOverlapSection(split: string, result?: TrainOverlap): string[] {
  if (!result) return [];
  const items = result.overlap.map(
    ({ utterance, file, line, trainFile, trainLine, sameForm }) =>
      `line ${formatLine(line, file)}, ${quoteText(utterance)}, is training line ${formatLine(trainLine, trainFile)}${sameForm ? "" : ", with another form"}`,
  );
  const title = `Of ${formatCount(result.pairs, `${split} pair`)}, overlapping the training pairs`;
  return [formatSection(title, items)];
}

function formatCounts(report: DataReport): string {
  const { longest, unlabeled, entities, schema } = report;
  const qualifier = unlabeled?.isSampled ? "in the sample" : "distinct";
  return [
    `${formatCount(report.pairs, "pair")}: ${formatCount(report.distinctUtterances, "distinct utterance")}, ${formatCount(report.distinctForms, "distinct form")}.`,
    `The forms are read as ${NOTATION_LABELS[report.notation]}.`,
    `The longest utterance has ${formatCount(longest.words, "word")}, and the longest form ${formatCount(longest.tokens, "token")}.`,
    unlabeled &&
      `${formatCount(unlabeled.rows, "unlabeled utterance")}, ${formatInteger(unlabeled.distinct)} ${qualifier}.`,
    entities && `${formatCount(entities, "entity name")}.`,
    schema && `${formatCount(schema, "schema token")}.`,
  ]
    .filter(Boolean)
    .join("\n");
}

export function formatDataReport(report: DataReport): string {
  const { problems, repeats, conflicts, lexicon, valueKinds, derivedFrom } = report;
  const source = derivedFrom < report.pairs ? `, from ${formatCount(derivedFrom, "pair")}` : "";
  return [
    formatCounts(report),
    formatSection("Invalid rows", problems.map(formatRowError), Infinity),
    formatSection(
      "Duplicate pairs",
      repeats.map((repeat) => `${quoteText(repeat.utterance)} on ${formatLineNumbers(repeat)}`),
    ),
    formatSection(
      "Utterances with conflicting forms",
      conflicts.map(({ utterance, forms }) =>
        [
          quoteText(utterance),
          ...forms
            .slice(0, MAX_LISTED_ITEMS)
            .map((entry) => `${formatLineNumbers(entry)}: ${entry.form}`),
        ].join("\n    "),
      ),
    ),
    ...formatOverlapSection("dev", report.dev),
    ...formatOverlapSection("test", report.test),
    `Slot types copied from the utterance: ${valueKinds.join(", ") || "none"}`,
    formatSection(
      `Words in the derived lexicon${source}`,
      lexicon.map(({ word, tokens }) => `${word} -> ${tokens.join(" ")}`),
    ),
  ].join("\n\n");
}
