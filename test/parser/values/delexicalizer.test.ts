import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { RecipeRunPlan } from "../../../training/create-run-plan.js";
import { createInferenceModel } from "../../../parser/inference-model.js";
import { preprocessInput } from "../../../training/preprocess.js";
import { createRecombiner } from "../../../training/augmentation/recombination.js";
import { prepareRunInput } from "../../../training/prepare-run-input.js";
import { Random } from "../../../common/random.js";
import {
  learnNumberModifiers,
  mergeNumberModifiers,
} from "../../../parser/values/number-modifiers.js";
import { Delexicalizer } from "../../../parser/values/delexicalizer.js";
import { createValueFormatter } from "../../../parser/values/slot-types.js";
import { segmentSentence, segmentWords } from "../../../parser/values/words.js";
import { reproducibleEngine } from "../../kernels/cpu-engines.js";
import { trainUntilStep } from "../../training/run-fixtures.js";
import { createDataset } from "../notation/sample-forms.js";

const DISHES =
  "soup,noodles,apple pie,tacos,green curry,bagels,fried rice,pho,ramen,fish stew".split(",");
const TOWNS = "Ashby,Elm Row,Norwick,Port Vale,Sutton,Upper Lea,Corby,Dunmow,West Ham".split(",");
const QUESTIONS = {
  order: [(d, t, n) => `Order ${n} ${d} to ${t}.`, (d, t, n) => `please send ${n} ${d} to ${t}`],
  find: [(d, t) => `Who serves ${d} in ${t}?`, (d, t) => `find places with ${d} near ${t} today`],
};
const formatAtom = (text) => (text.includes(" ") ? `'${text.toLowerCase()}'` : text.toLowerCase());
const FORMATTERS = {
  prolog: (intent, d, t, n) =>
    `${intent}(X,(dish(X,${formatAtom(d)}),town(X,${formatAtom(t)})${n ? `,count(X,${n})` : ""}))`,
  lisp: (intent, d, t, n) =>
    `(${intent} (dish "${d}") ${t.toLowerCase().replace(" ", "_")}:town${n ? ` (count ${n})` : ""})`,
  sql: (intent, d, t, n) =>
    `SELECT ${intent} FROM menu WHERE dish LIKE '%${d}%' AND town = '${t}'${n ? ` LIMIT ${n}` : ""}`,
  slots: (intent, d, t, n) =>
    `[IN:${intent}${n ? ` [SL:count ${n} ]` : ""} [SL:dish ${d} ] [SL:town ${t} ] ]`,
  json: (intent, d, t, n) => JSON.stringify({ act: intent, dish: d, town: t, count: n }),
};

const toDataset = (rows, overrides) =>
  createDataset(rows, { unorderedOperators: ["and", ","], ...overrides }).dataset;

function generateRows(format) {
  const random = new Random("pairs");
  return Array.from({ length: 60 }, () => {
    const intent = random.choice(Object.keys(QUESTIONS));
    const values = [
      random.choice(DISHES),
      random.choice(TOWNS),
      intent === "order" ? random.choice([2, 3, 5, 12, 40]) : undefined,
    ];
    return [random.choice(QUESTIONS[intent])(...values), format(intent, ...values)];
  });
}

const prepareInput = (dataset, set = {}, labeled = dataset.train.length) =>
  prepareRunInput(dataset, { labeled, method: "setnet-plus", seed: 1, set });

describe.each(Object.entries(FORMATTERS))("a model of %s forms", (name, format) => {
  let model;
  const parse = (texts, options) =>
    model.parse(texts.map(model.language.tokenizeUtterance), options);
  const parseToText = async (texts) =>
    (await parse(texts)).map(({ form }) => model.language.formatForm(form));

  beforeAll(async () => {
    const sizes = { hidden: 32, embedding: 24, members: 1 };
    const set = { ...sizes, steps: 120, batch: 12, rate: 0.02, beam: 3 };
    const run = new RecipeRunPlan(prepareInput(toDataset(generateRows(format)), set));
    const { trainer } = await trainUntilStep(run, run.totalSteps, reproducibleEngine);
    const saved = run.exportModel(await trainer.readState());
    model = createInferenceModel(reproducibleEngine, {
      ...saved,
      description: JSON.parse(JSON.stringify(saved.description)),
    });
  });

  test("copies unseen values, in the user's notation", async () => {
    expect(
      await parseToText(["Order 17 plum cake to Little Snoring.", "Who serves kimchi in Thirsk?"]),
    ).toEqual([
      format("order", "plum cake", "Little Snoring", 17),
      format("find", "kimchi", "Thirsk"),
    ]);
  });

  test("ignores trailing punctuation, whitespace and the case of non-value words", async () => {
    const forms = await parseToText([
      "Who serves soup in Corby?",
      "  WHO  SERVES soup in Corby",
      "who serves soup in Corby ?!",
    ]);
    expect(forms).toEqual(Array(3).fill(format("find", "soup", "Corby")));
  });

  test("parses random input to a well-formed form or to none", async () => {
    const piece = fc.oneof(
      fc.constantFrom(
        ..."order serves in to 3 soup Corby ' \" \\ ( ) [ ] { } , ; -- $0 X dish0 % ` \u0000".split(
          " ",
        ),
      ),
      fc.string({ unit: "binary", maxLength: 4 }),
      fc.string({ maxLength: 6 }),
    );
    const sentence = fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join(" "));
    // A form needs a dish and a town, which random input alone seldom has.
    const question = sentence.map((text) => `Who serves ${text} in Corby?`);
    const randomInputs = await fc.sample(fc.oneof(sentence, question), { seed: 1, numRuns: 2000 });
    const forms = (await parse(randomInputs, { beam: 1 }))
      .map(({ form }) => form)
      .filter((form) => form.length > 0);
    expect(forms.length).toBeGreaterThan(200);
    const { parseForm, formatForm } = model.language;
    const known = new Set(generateRows(format).flatMap(([, form]) => parseForm(form)));
    for (const form of forms) {
      expect(parseForm(formatForm(form))).toEqual(form);
      if (name === "json") JSON.parse(formatForm(form));
      // Every copied value is a string or number literal.
      if (name === "sql")
        expect(
          form.filter((token) => !known.has(token) && !/^('([^'\\]|'')*'|-?[\d.]+)$/.test(token)),
        ).toEqual([]);
    }
  });

  test("has low confidence on an out-of-domain sentence", async () => {
    const [inDomain, outOfDomain] = (
      await parse(["Who serves soup in Corby?", "how tall is the tallest giraffe"])
    ).map(model.computeConfidence);
    expect(inDomain).toBeGreaterThan(0.7);
    expect(outOfDomain).toBeLessThan(0.3);
  });
});

function extractValues(dataset, sentence) {
  const delexicalizer = new Delexicalizer(prepareInput(dataset).surface);
  return [...delexicalizer.delexicalize(sentence.split(" ")).values.values()].flat();
}

test("quotes in a value are escaped according to the notation", () => {
  const sentence = "Who serves shepherd's pie in Corby?";
  const getDish = (format) => extractValues(toDataset(generateRows(format)), sentence)[0];
  expect(getDish(FORMATTERS.sql)).toBe("'%shepherd''s pie%'");
  expect(getDish(FORMATTERS.prolog)).toBe("'shepherd\\'s pie'");
});

test("a gazetteer name maps to its value, and a number to its digits", () => {
  const entities = [
    ...TOWNS.map((name) => ({ name, type: "town" })),
    { name: "the smoke", type: "town", value: "London" },
  ];
  const dataset = toDataset(generateRows(FORMATTERS.sql), { entities });
  const values = extractValues(dataset, "Order 1,200 soup to The Smoke");
  expect(values).toEqual(["1200", "'%soup%'", "'London'"]);
  expect(extractValues(dataset, "Order seven soup to corby")).toEqual(["7", "'%soup%'", "'Corby'"]);
});

test("values are found in a script without spaces", () => {
  const texts = ["北京", "上海", "广州", "哈尔滨", "成都"].flatMap((town) => [
    [`${town}的天气怎么样？`, `weather("${town}")`],
    [`我想去${town}`, `travel("${town}")`],
  ]);
  expect(extractValues(toDataset(texts), "我想去石家庄")).toEqual(['"石家庄"']);
});

test("the unlabeled corpus keeps only in-domain utterances", () => {
  const unlabeled = [
    "find places with gumbo near Hull",
    "what is the square root of a large prime",
    "???",
  ];
  const corpus = prepareInput(toDataset(generateRows(FORMATTERS.json), { unlabeled })).unlabeled;
  expect(corpus).toEqual([["find", "place", "with", "dish0", "near", "town0"]]);
});

test("no form leaks from outside the labeled subset", () => {
  const dataset = toDataset(generateRows(FORMATTERS.json));
  const seen = prepareInput(dataset, {}, 20);
  const order = new Random(1, "subset").toShuffled(dataset.train);
  const train = dataset.train.map((pair) =>
    order.indexOf(pair) < 20 ? pair : { ...pair, form: ["secret"] },
  );
  expect(prepareInput({ ...dataset, train }, {}, 20)).toEqual(seen);
});

test("the user's schema and lexicon are in the run input", () => {
  const dataset = toDataset(generateRows(FORMATTERS.prolog), {
    schema: ["isVegan"],
    lexicon: [["no meat", "isVegan"]],
  });
  const { schema, lexicon } = prepareInput(dataset);
  expect(schema).toContain("is_vegan");
  expect(lexicon).toEqual([["meat", "is_vegan"]]);
});

test.each([
  ["two hundred", "200"],
  ["Twenty-one", "21"],
  ["a thousand and five", "1005"],
  ["three million two hundred thousand", "3200000"],
  ["1,250.75", "1250.75"],
  ["1.250,75", "1250.75"],
  ["85,50", "85.50"],
  [".5", "0.5"],
  ["−5", "-5"],
  ["–2", "-2"],
  ["-.5", "-0.5"],
  ["-1,200", "-1200"],
  ["2.5k", "2500"],
  ["1’200", "1200"],
  ["１２", "12"],
])("%s is one word, the number %s", (text, number) => {
  const numbers = segmentWords(`pay $${text}.`).map((word) => word.number);
  expect(numbers).toEqual([undefined, undefined, number, undefined]);
});

test.each([
  ["one hundred and two hundred", ["100", "200"]],
  ["one thousand and two hundred thousand", ["1000", "200000"]],
  ["one thousand and two hundred", ["1200"]],
  ["between five hundred and two thousand", ["500", "2000"]],
  ["between a thousand and a half", ["1500"]],
  ["five hundred and two thousand", ["502000"]],
  ["between one hundred and twenty thousand euros and a million", ["120000", "1000000"]],
  ["between one hundred and fifty US dollars and two hundred", ["150", "200"]],
  ["five hundred thousand and one million", ["500000", "1000000"]],
  ["a million and two billion", ["1000000", "2000000000"]],
  ["a million and a half, or 2 million and a half", ["1500000", "2500000"]],
  ["half a million or three quarters of a billion", ["500000", "750000000"]],
  ["half a day, three quarters", ["3"]],
  ["5 hundred or 3 trillion", ["500", "3000000000000"]],
  ["$5-$10", ["5", "10"]],
  ["5–10", ["5", "10"]],
  ["$5 - $10", ["5", "10"]],
])("%s contains the numbers %s", (text, numbers) => {
  const { words } = mergeNumberModifiers(segmentSentence([text]), learnNumberModifiers([]));
  expect(words.flatMap((word) => word.number ?? [])).toEqual(numbers);
});

test("any integer in English words is parsed as one word", async () => {
  const small = `zero one two three four five six seven eight nine ten eleven twelve thirteen
    fourteen fifteen sixteen seventeen eighteen nineteen`.split(/\s+/);
  const tens = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");
  const scales = Object.entries({
    trillion: 1e12,
    billion: 1e9,
    million: 1e6,
    thousand: 1e3,
    hundred: 100,
  });
  const toWords = (n, and, dash) => {
    const [name, scale] = scales.find(([, size]) => n >= size) ?? [];
    if (n < 20) return small[n];
    if (!name) return tens[Math.floor(n / 10) - 2] + (n % 10 ? dash + small[n % 10] : "");
    const rest = n % scale ? ` ${n % scale < 100 ? and : ""}${toWords(n % scale, and, dash)}` : "";
    return `${toWords(Math.floor(n / scale), and, dash)} ${name}${rest}`;
  };
  const group = fc.oneof(fc.constant(0), fc.nat(99), fc.nat(999));
  const number = fc
    .array(group, { maxLength: 5 })
    .map((groups) => groups.reduce((a, b) => 1000 * a + b, 0));
  const property = fc.property(
    number,
    fc.constantFrom("", "and "),
    fc.constantFrom(" ", "-"),
    (n, and, dash) => {
      expect(segmentWords(toWords(n, and, dash)).map((word) => word.number)).toEqual([String(n)]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("decimal commas in the labeled sentences disambiguate 1.200", () => {
  const texts = ["85,50", "3,20", "12", "7,5", "40"].map((n) => [
    `zahle ${n} Euro`,
    `pay(${n.replace(",", ".")})`,
  ]);
  expect(extractValues(toDataset(texts), "zahle 1.200 Euro")).toEqual(["1200"]);
  expect(extractValues(toDataset(texts), "zahle 9,99 Euro")).toEqual(["9.99"]);
});

describe("with only integers in the labeled pairs", () => {
  const heat = TOWNS.map((town, n) => [
    `heat ${town} to ${n + 3} degrees`,
    `heat(town="${town}", to=${n + 3})`,
  ]);

  test.each([
    ["19.99", "19.99"],
    ["-5", "-5"],
    ["–2", "-2"],
    ["Minus 7", "-7"],
    ["negative twenty-one", "-21"],
    ["minus 2,5", "-2.5"],
    ["-$50", "-50"],
    ["minus €50", "-50"],
    ["1.5 million", "1500000"],
    ["two billion", "2000000000"],
    ["two and a half", "2.5"],
    ["-2 and a half thousand", "-2500"],
    ["6th", "6"],
  ])("%s is the bare number %s", (input, number) => {
    const values = extractValues(toDataset(heat), `heat Corby to ${input} degrees`);
    expect(values).toEqual(['"Corby"', number]);
  });

  test("million is not a modifier if the forms count in millions", () => {
    const texts = [3, 4, 5, 6].map((n) => [`over ${n} million people`, `millions(${n})`]);
    expect(extractValues(toDataset(texts), "over 9 million people")).toEqual(["9"]);
  });

  test("minus is not a sign if the pairs use it for subtraction", () => {
    const texts = [3, 4, 5, 6].map((n) => [`the price minus ${n}`, `less(cost, ${n})`]);
    expect(extractValues(toDataset(texts), "the price minus 9")).toEqual(["9"]);
  });
});

test("a keyword that also occurs in the sentence is not a value", () => {
  const texts = TOWNS.map((town, i) => [town, TOWNS[(i + 1) % TOWNS.length]]).map(([a, b]) => [
    `train from ${a} to ${b}`,
    `train(from="${a}", to="${b}")`,
  ]);
  const values = extractValues(toDataset(texts), "train from Paris to Rome");
  expect(values).toEqual(['"Paris"', '"Rome"']);
});

test.each([
  ['"Boston"', "'Boston'"],
  ["“Leigh on the Sea”", "'Leigh on the Sea'"],
  ["(Boston)", "'Boston'"],
  ["Q&A", "'Q&A'"],
  ["Stoke-on-Trent", "'Stoke-on-Trent'"],
  ["O’Fallon", "'O''Fallon'"],
])("the value in %s is %s", (input, value) => {
  const dataset = toDataset(generateRows(FORMATTERS.sql));
  expect(extractValues(dataset, `Who serves soup in ${input}?`)[1]).toBe(value);
});

test("a gazetteer name is not split", () => {
  const dataset = toDataset(generateRows(FORMATTERS.sql), { entities: [{ name: "St John's" }] });
  expect(extractValues(dataset, "Who serves soup in St John's")[1]).toBe("'St John''s'");
});

test("repeated SQL keywords are not grammar violations, and SQL is not recombined", () => {
  const join = (...values) => `${FORMATTERS.sql(...values)} AND menu = cafe AND cafe = street`;
  const preprocessed = preprocessInput(prepareInput(toDataset(generateRows(join))));
  const recombine = createRecombiner(preprocessed);
  for (const pair of preprocessed.pairs) {
    expect(preprocessed.grammar.countViolations(pair.symbols)).toBe(0);
    expect(recombine(pair, new Random(pair.words.join()))).toBe(pair);
  }
});

test("a value never becomes a wildcard of a LIKE pattern", () => {
  const { surface } = prepareInput(toDataset(generateRows(FORMATTERS.sql)));
  const [formatDish, formatTown] = ["dish", "town"].map((name) =>
    createValueFormatter(
      surface.kinds.find(({ label }) => label.includes(name)),
      surface.notation,
    ),
  );
  expect(["%", "50% off", "__"].map(formatDish)).toEqual([undefined, undefined, undefined]);
  expect(formatDish("pad_thai")).toEqual(["'%pad_thai%'"]);
  expect(formatTown("50%")).toEqual(["'50%'"]);
});
