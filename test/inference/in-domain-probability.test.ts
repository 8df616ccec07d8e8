import { expect, test } from "vitest";
import { estimateInDomainProbability } from "../../inference/active-learning/in-domain-probability.js";
import { countOccurrences } from "../../common/collections.js";
import { mean } from "../../common/math.js";
import { Random } from "../../common/random.js";

const random = new Random(1, "topics");
/** Domains share their function words, and each has its own Zipf-like content vocabulary. */
const createLines = (domain, count) =>
  Array.from({ length: count }, () =>
    Array.from({ length: 8 }, (_, index) =>
      index % 2
        ? `small${random.nextUint32() % 10}`
        : `${domain}${Math.floor(200 ** random.nextFloat())}`,
    ),
  );
const labeled = countOccurrences(createLines("ours", 100).flat());

test("a fully in-domain log gets high probabilities", () => {
  expect(mean(estimateInDomainProbability(labeled, createLines("ours", 500)))).toBeGreaterThan(0.9);
});

test("in-domain lines are separated from fifty times as many out-of-domain lines", () => {
  const probabilities = estimateInDomainProbability(labeled, [
    ...createLines("ours", 100),
    ...createLines("other", 5000),
  ]);
  expect(mean(probabilities.slice(0, 100))).toBeGreaterThan(0.8);
  expect(mean(probabilities.slice(100))).toBeLessThan(0.1);
});

test("a log that has a new word in each line is still in-domain", () => {
  const lines = createLines("ours", 500).map((words) => [...words, "please"]);
  expect(mean(estimateInDomainProbability(labeled, lines))).toBeGreaterThan(0.9);
});
