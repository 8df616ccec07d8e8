import { expect, test } from "vitest";
import { loadParser, train } from "../../../library/index.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";

const PAIRS = ["hall", "porch", "attic"].flatMap((room) =>
  [true, false].map((on) => ({
    utterance: `switch the ${room} light ${on ? "on" : "off"}`,
    form: { light: { room, on } },
  })),
);
const TINY_OPTIONS = { workers: 1, folds: 0, set: { maxSteps: 4, hidden: 8, embedding: 4 } };

test("`train` accepts JSON objects as forms, equivalently to their text", async () => {
  const out = createTemporaryDirectory();
  const first = await train({ train: PAIRS, dev: PAIRS, out, ...TINY_OPTIONS });
  const { accuracy } = await (await loadParser(out)).evaluate(PAIRS, { minConfidence: 0 });
  expect(accuracy).toEqual(first.shipped.result.accuracy);

  const texts = PAIRS.map((pair) => ({ ...pair, form: JSON.stringify(pair.form) }));
  const second = await train({ train: texts, dev: texts, out, ...TINY_OPTIONS });
  expect(second.shipped.result.id).toBe(first.shipped.result.id);
});

test("a form that is not JSON-serializable is reported with its index", async () => {
  const pairs = [PAIRS[0], { utterance: "count", form: { count: 1n } }];
  await expect(train({ train: pairs, out: createTemporaryDirectory() })).rejects.toThrow(
    'The list "train", line 2: its form cannot be written as JSON.',
  );
});
