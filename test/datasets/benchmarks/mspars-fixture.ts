/** A small synthetic dataset in the format of MSParS. */
import { MSPARS_CONFIG } from "../../../datasets/benchmarks/mspars.js";
import { Random } from "../../../common/random.js";

const SYLLABLES = "ba ke lo mi nu ra so ti vu ze".split(" ");
const TEMPLATES = [
  ["who is the director of #", "mso:film.film.director"],
  ["name the editor of #", "mso:film.film.editor"],
  ["# has which author ?", "mso:book.work.author"],
  ["how tall is #", "mso:people.person.height"],
];

export const createPair = (utterance, form, type = "single-relation") => ({
  utterance: utterance.split(" "),
  form: form.split(" "),
  type,
});

export const createLambdaForm = (predicate, entity) =>
  `( lambda ?x ( ${predicate} ${entity} ?x ) )`;

export function generateLiteralEntityPairs(count, seed = 1) {
  const random = new Random("spelled", seed);
  const sampleWord = () => [0, 1, 2].map(() => random.choice(SYLLABLES)).join("");
  return Array.from({ length: count }, () => {
    const [template, predicate] = random.choice(TEMPLATES);
    const words = Array.from({ length: random.choice([1, 2]) }, sampleWord);
    const [question, form] = [
      template.replace("#", words.join(" ")),
      createLambdaForm(predicate, words.join("_")),
    ];
    return random.nextBernoulli(0.25)
      ? createPair(`count : ${question}`, `count ${form}`, "aggregation")
      : createPair(question, form);
  });
}

export const literalEntityDataset = {
  name: "spelled",
  ...MSPARS_CONFIG,
  train: generateLiteralEntityPairs(60),
  test: generateLiteralEntityPairs(9, 2),
};

export function formatRecords(pairs) {
  const formatRecord = ({ utterance, form, type }, index) =>
    [
      `<question id=${index + 1}>\t${utterance.join(" ")}`,
      `<logical form id=${index + 1}>\t${form.join(" ")}`,
      `<parameters id=${index + 1}>\tsomething (entity) [0,1]`,
      `<question type id=${index + 1}>\t${type}`,
      "=".repeat(50),
      "",
    ].join("\r\n");
  return pairs.map(formatRecord).join("");
}
