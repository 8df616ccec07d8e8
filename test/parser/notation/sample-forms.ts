/** Sample forms in each notation, and fixtures that infer a notation. */
import { createLanguage } from "../../../parser/notation/language.js";
import { inferNotation } from "../../../parser/notation/infer-notation.js";

export function inferLanguage(forms, unorderedOperators = ["and", "or", ","]) {
  return createLanguage({ notation: inferNotation(forms), unorderedOperators });
}

/** A custom dataset of `[utterance, form]` rows, and its language. */
export function createDataset(rows, overrides = {}) {
  const notation = inferNotation(rows.map(([, form]) => form));
  const config = { notation, unorderedOperators: [], ...overrides };
  const language = createLanguage(config);
  const train = rows.map(([text, form]) => ({
    utterance: language.tokenizeUtterance(text),
    form: language.parseForm(form),
  }));
  const paperSettings = { hidden: 16, dropout: 0.1, epochs: 5 };
  return { dataset: { name: "own", train, test: [], paperSettings, ...config }, language };
}

export const FORMS_BY_NOTATION = {
  "S-expressions": [
    '(lambda $0:e (and (cafe $0) (named $0 "Chez \\"Lu\\" (old)")))',
    "(count (lambda $0:e (cafe $0)))",
  ],
  "spaced S-expressions": ["( and ( cafe x ) ( < ( price x ) 3 ) )", "( cafe x )"],
  Prolog: [
    "answer(X,(cafe(X),\\+(near(X,Y)),const(Y,'o\\'hare, east')))",
    "answer(X,(cafe(X),in(X,[a,b])))",
  ],
  FunQL: ["answer(count(cafe(near(street('elm row', _)))))", "answer(cafe(all))"],
  SQL: [
    "SELECT COUNT(*) FROM cafe WHERE name = 'O''Hare (east)' AND id IN (1, 2);",
    "SELECT name FROM cafe WHERE price >= 3;",
  ],
  slots: [
    "[IN:Find [SL:name Lu's ( old \\[1\\] ] [SL:area [IN:Near [SL:place 'town ] ] ] ]",
    "[IN:Greet ]",
  ],
  JSON: [
    '{"intent": "find", "names": ["a \\"b\\"", "c}"], "near": {"miles": 2.5, "open": true}}',
    '{"intent": "greet", "names": []}',
  ],
  "dense JSON": ['[{"a":1},{"b:":null}]', '{"a":{}}'],
  "keyword calls": ['book(size=2, place="Elm Row")', "cancel()"],
};
