import * as fc from "fast-check";
import { expect, test } from "vitest";
import { mean } from "../../common/math.js";
import { Random } from "../../common/random.js";
import { PairedBootstrap } from "../../common/paired-bootstrap.js";
import { computeStandardDeviation } from "../../common/statistics.js";

const bootstrap = new PairedBootstrap();
const getInterval = (differences) => bootstrap.computeInterval([{ dataset: "a", differences }]);
const getWidth = ([low, high]) => high - low;
const createRow = (wins, losses, pairs) =>
  Array.from({ length: pairs }, (_, i) => (i < wins ? 1 : i < wins + losses ? -1 : 0));

test("the standard deviation is the sample estimate", () => {
  expect([computeStandardDeviation([2, 4, 9]), computeStandardDeviation([5])]).toEqual([
    Math.sqrt(13),
    undefined,
  ]);
});

test("with one seed, the interval is near the normal approximation", () => {
  const [low, high] = getInterval([createRow(80, 40, 400)]);
  const margin = 196 * Math.sqrt((0.3 - 0.1 ** 2) / 400);
  expect(low).toBeCloseTo(10 - margin, 0);
  expect(high).toBeCloseTo(10 + margin, 0);
});

test("the interval contains the gain, and swapping the systems negates it", async () => {
  const seed = fc.array(fc.constantFrom(-1, 0, 1), { minLength: 30, maxLength: 30 });
  const property = fc.property(fc.array(seed, { minLength: 1, maxLength: 4 }), (differences) => {
    const [low, high] = getInterval(differences);
    const gain = 100 * mean(differences.flat());
    expect(low - 1e-9 <= gain && gain <= high + 1e-9).toBe(true);
    const mirrored = getInterval(differences.map((row) => row.map((d) => -d)));
    expect(mirrored[0]).toBeCloseTo(-high);
    expect(mirrored[1]).toBeCloseTo(-low);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("about 95% of intervals contain the true gain", () => {
  const random = new Random("coverage");
  const draw = () => Number(random.nextBernoulli(0.3)) - Number(random.nextBernoulli(0.2));
  const intervals = Array.from({ length: 300 }, () =>
    getInterval([Array.from({ length: 140 }, draw)]),
  );
  const coverage = mean(intervals.map(([low, high]) => Number(low <= 10 && 10 <= high)));
  expect(coverage).toBeGreaterThan(0.91);
  expect(coverage).toBeLessThan(0.99);
});

test("seeds that disagree widen the interval", () => {
  const agreeing = getInterval([
    createRow(20, 0, 200),
    createRow(20, 0, 200),
    createRow(20, 0, 200),
  ]);
  const disagreeing = getInterval([
    createRow(60, 0, 200),
    createRow(0, 0, 200),
    createRow(0, 0, 200),
  ]);
  expect(getWidth(disagreeing)).toBeGreaterThan(2 * getWidth(agreeing));
});

test("comparisons on different datasets narrow the interval, and repeats on one do not", () => {
  const differences = [createRow(40, 20, 200)];
  const getPooledWidth = (...datasets) =>
    getWidth(bootstrap.computeInterval(datasets.map((dataset) => ({ dataset, differences }))));
  expect(getPooledWidth("a", "a", "a", "a")).toBeCloseTo(getPooledWidth("a"));
  expect(getPooledWidth("a", "b", "c", "d")).toBeLessThan(0.6 * getPooledWidth("a"));
});
