/** The forms that a custom-data model never returns, in every notation. */
import { describe, expect, test } from "vitest";
import { RecipeRunPlan } from "../../../training/create-run-plan.js";
import { createInferenceModel } from "../../../parser/inference-model.js";
import { prepareRunInput } from "../../../training/prepare-run-input.js";
import { fitDelexicalizer } from "../../../parser/values/fit-delexicalizer.js";
import { Delexicalizer } from "../../../parser/values/delexicalizer.js";
import { reproducibleEngine } from "../../kernels/cpu-engines.js";
import { trainUntilStep } from "../../training/run-fixtures.js";
import { createDataset } from "../notation/sample-forms.js";

const TOWNS = ["Leeds", "York", "Hull", "Bath", "Dover", "Derby", "Luton", "Exeter"];
const PHRASES = { book: "get me a seat", fare: "how much is a ticket" };
const SENTENCE = "get me a seat from Leeds to York";

const joinFields = (fields, format, separator) =>
  fields.map(([key, value]) => format(key, value)).join(separator);
const quoteValue = (value, nullToken) => (value === null ? nullToken : `"${value}"`);
const FORMATTERS = {
  json: (intent, fields) =>
    `{${joinFields([["intent", intent], ...fields], (key, value) => `"${key}":${quoteValue(value, "null")}`, ",")}}`,
  call: (intent, fields) =>
    `${intent}(${joinFields(fields, (key, value) => `${key}=${quoteValue(value, "None")}`, ", ")})`,
  prefix: (intent, fields) =>
    `(${intent} ${joinFields(fields, (key, value) => `(${key} ${quoteValue(value, "nil")})`, " ")})`,
  slots: (intent, fields) =>
    `[IN:${intent} ${joinFields(fields, (key, value) => `[SL:${key} ${value} ]`, " ")} ]`,
};

function createTripRows(format, hasNulls = false) {
  return Object.entries(PHRASES).flatMap(([intent, phrase]) =>
    TOWNS.flatMap((from, index) => {
      const to = TOWNS[(index + 1) % TOWNS.length];
      const createForm = (origin) => format(intent, Object.entries({ from: origin, to }));
      const rows = [[`${phrase} from ${from} to ${to}`, createForm(from)]];
      return hasNulls ? [...rows, [`${phrase} to ${to}`, createForm(null)]] : rows;
    }),
  );
}

const FILE_ROWS = [...TOWNS, "notes.txt", "the blue door"].flatMap((name) => [
  [`delete the file called ${name} now`, `DELETE FROM file WHERE name = '${name}'`],
  [`find the customer named ${name}`, `SELECT * FROM customer WHERE name = '${name}'`],
]);

/** `selectForm` takes a sentence and its hypotheses, best first, with values for placeholders. */
function learnFromRows(rows) {
  const { dataset, language } = createDataset(rows);
  const options = { ...dataset, stems: true, entities: [], schema: [] };
  const { data } = fitDelexicalizer(dataset.train, options);
  const delexicalizer = new Delexicalizer(data);
  const selectForm = (sentence, ...hypotheses) => {
    const delexicalized = delexicalizer.delexicalize(language.tokenizeUtterance(sentence));
    const placeholders = [...delexicalized.values].map(([name, tokens]) => [tokens?.[0], name]);
    const names = new Map([...data.names, ...placeholders]);
    const relexicalize = delexicalizer.createRelexicalizer(delexicalized, language);
    const form = hypotheses
      .map((text) => (Array.isArray(text) ? text : language.parseForm(text)))
      .map((tokens) => relexicalize(tokens.map((token) => names.get(token) ?? token)))
      .find(Boolean);
    return form && language.formatForm(form);
  };
  const extractValues = (sentence) =>
    [...delexicalizer.delexicalize(language.tokenizeUtterance(sentence)).values.values()].flat();
  return { selectForm, extractValues, parseForm: language.parseForm };
}

describe.each(Object.entries(FORMATTERS))("in %s forms", (family, format) => {
  const formatTrip = (fields) => format("book", Object.entries(fields));
  const complete = formatTrip({ from: "Leeds", to: "York" });
  const { selectForm, parseForm } = learnFromRows(createTripRows(format));

  test("a form without a field that all labeled forms have is rejected", () => {
    const incomplete = formatTrip({ from: "Leeds" });
    expect(selectForm(SENTENCE, incomplete, complete)).toBe(complete);
    expect(selectForm("get me a seat from Leeds", incomplete)).toBeUndefined();
  });

  test("a field may be absent if one labeled form lacks it, or if its intent has under 3 forms", () => {
    const { selectForm } = learnFromRows([
      ...createTripRows(format),
      ["get me a seat from Hull", formatTrip({ from: "Hull" })],
      [
        "drop my trip from Hull to Bath",
        format("cancel", Object.entries({ from: "Hull", to: "Bath" })),
      ],
    ]);
    const selectOriginOnly = (intent) =>
      selectForm("get me a seat from Leeds", format(intent, [["from", "Leeds"]]));
    expect(["book", "cancel", "fare"].filter(selectOriginOnly)).toEqual(["book", "cancel"]);
  });

  test("an intent's name is not a slot's value, and a value is not an intent's name", () => {
    const tokens = parseForm(complete);
    const intentIndex = tokens.findIndex((token) => token.includes("book"));
    const valueIndex = tokens.findIndex((token) => token.includes("York"));
    expect(selectForm(SENTENCE, tokens)).toBe(complete);
    expect(selectForm(SENTENCE, tokens.with(valueIndex, tokens[intentIndex]))).toBeUndefined();
    expect(selectForm(SENTENCE, tokens.with(intentIndex, tokens[valueIndex]))).toBeUndefined();
  });

  if (family === "slots") return;

  test("a missing field is null if labeled forms write nulls and no value is unused", () => {
    const { selectForm } = learnFromRows(createTripRows(format, true));
    expect(selectForm("get me a seat from Leeds", formatTrip({ from: "Leeds" }))).toBe(
      formatTrip({ from: "Leeds", to: null }),
    );
    expect(selectForm("get me a seat to York", formatTrip({ to: "York" }))).toBe(
      formatTrip({ from: null, to: "York" }),
    );
    expect(selectForm(SENTENCE, formatTrip({ from: "Leeds" }))).toBeUndefined();
  });
});

test("intents and slots cannot swap nesting levels", () => {
  const { selectForm } = learnFromRows(createTripRows(FORMATTERS.slots));
  const slots = "[SL:from Leeds ] [SL:to York ]";
  expect(selectForm(SENTENCE, `[IN:book ${slots} [IN:fare ${slots} ] ]`)).toBeUndefined();
  expect(selectForm(SENTENCE, `[SL:from ${slots} ]`)).toBeUndefined();
});

test("an intent that is copied from the sentence must be a labeled one", () => {
  const createRow = (intent, town) => [
    `${intent} a trip to ${town}`,
    `{"intent":"${intent}","to":"${town}"}`,
  ];
  const { selectForm, extractValues } = learnFromRows(
    TOWNS.flatMap((town) => [createRow("book", town), createRow("cancel", town)]),
  );
  expect(extractValues("Leeds a trip to York")).toHaveLength(2);
  expect(selectForm(...createRow("leeds", "York"))).toBeUndefined();
  expect(selectForm(...createRow("cancel", "Ely"))).toBe(createRow("cancel", "Ely")[1]);
});

test("a first key whose values are copied is not taken for the intent", () => {
  const createRow = (town) => [`weather in ${town}`, `{"town":"${town}"}`];
  const { selectForm } = learnFromRows(TOWNS.map(createRow));
  expect(selectForm(...createRow("Ely"))).toBe(createRow("Ely")[1]);
});

test("a repeated JSON key is rejected, without fallback to a form that omits its value", () => {
  const { selectForm } = learnFromRows([
    ...createTripRows(FORMATTERS.json),
    ["get me a seat from Hull", '{"intent":"book","from":"Hull"}'],
  ]);
  const repeated = '{"intent":"book","from":"Leeds","from":"York"}';
  const omitting = '{"intent":"book","from":"Leeds"}';
  const complete = '{"intent":"book","from":"Leeds","to":"York"}';
  expect(selectForm(SENTENCE, omitting)).toBe(omitting);
  expect(selectForm(SENTENCE, repeated, omitting)).toBeUndefined();
  expect(selectForm(SENTENCE, repeated, omitting, complete)).toBe(complete);
});

test("a value fills two keys only if one does in a labeled form", () => {
  const createForm = (town) => `{"intent":"book","from":"${town}","to":"${town}"}`;
  const rows = createTripRows(FORMATTERS.json);
  const roundTrip = ["get me a seat from Hull and back", createForm("Hull")];
  const selectRoundTrip = (rows) =>
    learnFromRows(rows).selectForm("get me a seat from Leeds", createForm("Leeds"));
  expect(selectRoundTrip(rows)).toBeUndefined();
  expect(selectRoundTrip([...rows, roundTrip])).toBe(createForm("Leeds"));
});

describe("in SQL", () => {
  const { selectForm, extractValues } = learnFromRows([
    ...FILE_ROWS,
    ["list all customers", "SELECT * FROM customer"],
    ["hide the file called Hull", "UPDATE file SET hidden = 1 WHERE name = 'Hull'"],
  ]);

  test.each([
    "DELETE FROM file",
    "DELETE FROM customer",
    "DELETE FROM file WHERE name",
    "DELETE FROM file WHERE name = name",
    "SELECT * FROM customer WHERE name = name",
    "UPDATE file SET hidden = 1",
    "file",
  ])("%s is rejected", (form) => {
    expect(selectForm("delete the file called now", form)).toBeUndefined();
  });

  test("a value that cannot be written, or was not found, is not omitted instead", () => {
    const omitting = "SELECT * FROM customer";
    expect(selectForm("list all customers", omitting)).toBe(omitting);
    expect(extractValues("find the customer named a\\b")).toEqual([undefined]);
    expect(selectForm("find the customer named a\\b", omitting)).toBeUndefined();
    const unbound = `${omitting} WHERE name = name7`;
    expect(selectForm("list all customers", unbound, omitting)).toBeUndefined();
  });

  test.each([".env", "*.log", "../a.txt", "/etc/hosts"])("%s is copied whole", (name) => {
    expect(extractValues(`delete the file called ${name} now`)).toEqual([`'${name}'`]);
  });
});

async function trainModel(rows, method, set) {
  const { dataset } = createDataset(rows);
  const sizes = { hidden: 32, embedding: 24, batch: 12, rate: 0.02, beam: 4 };
  const request = { labeled: rows.length, method, seed: 1, set: { ...sizes, ...set } };
  const run = new RecipeRunPlan(prepareRunInput(dataset, request));
  return run.exportModel(await (await trainUntilStep(run)).trainer.readState());
}

async function parseSentences(saved, sentences) {
  const model = createInferenceModel(reproducibleEngine, saved);
  const parses = await model.parse(sentences.map(model.language.tokenizeUtterance));
  return parses.map(({ form }) => model.language.formatForm(form));
}

test.each([
  ["setnet-plus", { steps: 80 }],
  ["supervised", { epochs: 15 }],
])("a model trained by %s never drops the WHERE clause", async (method, set) => {
  const saved = await trainModel(FILE_ROWS, method, set);
  const sentences = ["Ely", "", "C:\\old.txt"].map((name) => `delete the file called ${name} now`);
  const expected = ["DELETE FROM file WHERE name = 'Ely'", "", ""];
  expect(await parseSentences(saved, sentences)).toEqual(expected);
  // Release 0.1.0 stored no constraints.
  const delexicalizer = { ...saved.description.surface, constraints: undefined };
  const released = { ...saved, description: { ...saved.description, surface: delexicalizer } };
  expect(await parseSentences(released, sentences)).toEqual(expected);
});

test("a model writes null for a key that is null in no labeled form", async () => {
  // Without a suffix, the last word would always be the destination.
  const rows = createTripRows(FORMATTERS.json, true).map(([text, form], index) => [
    text + ["", " today", " please"][index % 3],
    form,
  ]);
  const saved = await trainModel(rows, "setnet-plus", { steps: 160 });
  expect(await parseSentences(saved, ["how much is a ticket from Hull"])).toEqual([
    '{"intent":"fare","from":"Hull","to":null}',
  ]);
});
