import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { SaxesParser } from "saxes";
import { expect, test } from "vitest";
import { renderChartSvg } from "../../report/charts/svg-export.js";
import { computeChartLayout } from "../../report/charts/layout.js";
import { createMeanPoint } from "../../report/charts/series.js";

const PALETTE = readFileSync(new URL("../../report/styles/palette.css", import.meta.url), "utf8");

const createSpec = (series, x = {}, y = {}) => ({
  title: "title",
  x: { label: "x", ...x },
  y: { label: "y", ...y },
  series,
});
const createSeries = (...xs) => [{ name: "line", points: xs.map((x) => ({ x, y: x })) }];

/** Returns the attribute values and text nodes. Throws unless `svg` is well-formed XML. */
function parseSvg(svg) {
  const found = { values: [], texts: [] };
  const parser = new SaxesParser();
  parser.on("attribute", ({ value }) => found.values.push(value));
  parser.on("text", (text) => found.texts.push(text));
  parser.write(svg).close();
  return found;
}

test("a log axis spaces ratios evenly, and leaves out what it cannot show", () => {
  const { x, y, series } = computeChartLayout(
    createSpec(createSeries(0, 1, NaN, 100, 10_000), { log: true }),
  );
  expect(series[0].points.map((point) => x.normalize(point.x))).toEqual([0, 0.5, 1]);
  expect(x.ticks.map(({ value }) => x.format(value))).toEqual(["1", "10", "100", "1000", "10K"]);
  expect(y.normalize(2500)).toBe(0.25);
});

test("ticks that would overlap are kept for wide charts, or left out", () => {
  const { x } = computeChartLayout(
    createSpec(createSeries(0, 100), { ticks: [0, 2, 50, 60, 100, 200] }),
  );
  expect(x.ticks.map(({ value, isWideOnly }) => (isWideOnly ? `(${value})` : value)).join()).toBe(
    "0,50,100,(60)",
  );
});

test("an all-zero axis has no negative ticks", () => {
  expect(computeChartLayout(createSpec(createSeries(0, 0))).y.ticks[0].value).toBe(0);
});

test("a band is one standard deviation, within 0 and 100%", () => {
  expect(createMeanPoint(5, [60, 80, 100])).toEqual({ x: 5, y: 80, low: 60, high: 100 });
  expect(createMeanPoint(5, [0, 0, 0, 40])).toEqual({ x: 5, y: 10, low: 0, high: 30 });
  expect(createMeanPoint(5, [70])).toEqual({ x: 5, y: 70 });
});

test("any points and names give well-formed SVG, with the CSS variables substituted", async () => {
  const value = fc.oneof(fc.double({ min: -1e9, max: 1e9 }), fc.constantFrom(0, 1, NaN, Infinity));
  const point = fc.record(
    { x: value, y: value, low: value, high: value },
    { requiredKeys: ["x", "y"] },
  );
  const name = fc.string({
    unit: fc.constantFrom(..."<>&\"'a\u0000\u001b\uffff", '="var(--card)"'),
  });
  const series = fc.array(fc.record({ name, points: fc.array(point), marks: fc.boolean() }));
  const axis = fc.record({ log: fc.boolean(), min: value, max: value }, { requiredKeys: [] });
  await fc.assert(
    fc.property(series, axis, axis, (...parts) => {
      const { values } = parseSvg(renderChartSvg(createSpec(...parts), PALETTE));
      expect(values.join()).not.toMatch(/NaN|Infinity|undefined|var\(/);
    }),
    { seed: 6, numRuns: 150 },
  );
  const markup = '<script>&="var(--card)"';
  expect(
    parseSvg(renderChartSvg(createSpec([{ ...createSeries(1)[0], name: markup }]), PALETTE)).texts,
  ).toContain(markup);
});
