/** Closed value sets, form skeletons and syntax checks. */
import { expect, test } from "vitest";
import { computeConfidence, UNCERTAINTY_FEATURES } from "../../../parser/confidence.js";
import { hasMissingOperand } from "../../../parser/notation/sql-validation.js";
import { Delexicalizer } from "../../../parser/values/delexicalizer.js";
import { fitDelexicalizer } from "../../../parser/values/fit-delexicalizer.js";
import { inferClosedValueSet } from "../../../parser/values/slot-types.js";
import { fitCalibration } from "../../../training/calibration.js";
import { createDataset } from "../notation/sample-forms.js";

const ROOMS = ["attic", "hall", "porch", "den", "loft", "shed", "study", "garage"];
const LIGHTS = ROOMS.flatMap((room) =>
  ["on", "off"].map((state) => [
    `turn ${state} the ${room} lights`,
    `lights(room="${room}", state=${state})`,
  ]),
);

function fitOnRows(rows, entities = []) {
  const { dataset, language } = createDataset(rows);
  const options = { ...dataset, stems: true, entities, schema: [] };
  const delexicalizer = new Delexicalizer(fitDelexicalizer(dataset.train, options).data);
  const delexicalize = (text) => delexicalizer.delexicalize(language.tokenizeUtterance(text));
  const isAllowed = (form) =>
    delexicalizer.relexicalize(form.split(" "), delexicalize(rows[0][0])) !== undefined;
  return { delexicalize, isAllowed, parseForm: language.parseForm };
}

test("a slot type is closed if its values are few, and each recurs", () => {
  const repeatThrice = (values) => [...values, ...values, ...values];
  expect(inferClosedValueSet(repeatThrice(["On", "off"])).values).toEqual(["on", "off"]);
  expect(inferClosedValueSet([...repeatThrice(["on", "off"]), "dim"])).toBeUndefined();
  expect(inferClosedValueSet(repeatThrice(ROOMS))).toBeUndefined();
});

test("a new value of a closed slot type is penalized unless it is in the gazetteer", () => {
  const { delexicalize } = fitOnRows(LIGHTS);
  expect(delexicalize("turn up the attic lights").unseenValuePenalty).toBeGreaterThan(2);
  expect(delexicalize("turn OFF the cellar lights")).toMatchObject({
    unseenValuePenalty: 0,
    values: { size: 2 },
  });
  const listed = fitOnRows(LIGHTS, [{ name: "up" }]).delexicalize("turn up the attic lights");
  expect(listed).toMatchObject({ unseenValuePenalty: 0, values: { size: 2 } });
});

test("calibration without errors still lowers confidence for an unseen closed-set value", () => {
  const createParse = (features) => ({
    form: ["f"],
    doubts: UNCERTAINTY_FEATURES.map((name) => features[name] ?? 0),
  });
  const calibration = fitCalibration(
    Array(500).fill({ ...createParse({ taggingNll: 0.5 }), isCorrect: true }),
  );
  const { unseenValuePenalty } = fitOnRows(LIGHTS).delexicalize("turn up the attic lights");

  expect(computeConfidence(createParse({}), calibration)).toBeGreaterThan(0.9);
  expect(computeConfidence(createParse({ unseenValuePenalty }), calibration)).toBeLessThan(0.5);
});

test("a form's skeleton must occur in the labeled forms", () => {
  const { isAllowed } = fitOnRows(LIGHTS);
  expect(isAllowed("lights ( state = state0 , room = room0 )")).toBe(true);
  const invalid = ["=", "lights", "room0", "( room0 )", "lights ( room0 ) ,", "lights ( room = )"];
  invalid.push("lights ( room = room0 state = state0 )", "lights ( room , = room0 )");
  expect(invalid.filter(isAllowed)).toEqual([]);
  expect(fitOnRows([...LIGHTS, ["never mind", "cancel"]]).isAllowed("cancel")).toBe(true);
});

test("an SQL query may recombine its parts", () => {
  const { isAllowed } = fitOnRows([
    ["how many", "SELECT count(a) FROM t"],
    ["which are larger", "SELECT a FROM t WHERE a > b"],
  ]);
  expect(isAllowed("select a from t where count ( a ) > b")).toBe(true);
  expect(isAllowed(">")).toBe(false);
});

test("SQL's BETWEEN needs both bounds", () => {
  const isIncomplete = (clause) =>
    hasMissingOperand(`SELECT a FROM t WHERE a ${clause}`.split(" "));
  const incomplete = ["BETWEEN 5", "between 5 OR b = 1", "BETWEEN 5 ORDER BY a", "BETWEEN 5 AND"];
  const complete = ["BETWEEN 5 AND 6", "between f ( 1 , 2 ) and 6", "BETWEEN b + 1 AND 6 OR c = 1"];
  expect([...incomplete, ...complete].filter(isIncomplete)).toEqual(incomplete);
});

test("curly quotes are rejected outside strings", () => {
  const { parseForm } = fitOnRows(LIGHTS);
  for (const form of ["lights(room=“den”)", "lights(room=‘den’)"])
    expect(() => parseForm(form)).toThrow(/curly quote/);
  expect(parseForm('lights(room="Anna’s “den”")')).toContain('"Anna’s “den”"');
});
