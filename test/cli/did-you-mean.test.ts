import { expect, test } from "vitest";
import { loadSweepFromSource } from "../../experiments/sweep-file/load-sweep.js";
import { buildUploadedSweep } from "../../experiments/sweep-file/uploaded-sweep.js";
import { loadDataset } from "../../datasets/benchmarks/load-dataset.js";
import { getMethod } from "../../training/methods/registry.js";
import { validateSettings, describeSettings } from "../../training/settings.js";
import { formatDidYouMean } from "../../common/did-you-mean.js";
import { createTemporaryFile } from "../helpers/temporary-files.js";

const loadSweepText = (text) => loadSweepFromSource(createTemporaryFile("s.yaml", text));

test.each([
  ["maxSteps", async () => validateSettings({ max_steps: 1 })],
  ["transformer", async () => validateSettings({ model: "Transfomer" })],
  ["self-train", async () => getMethod("self-training")],
  ["setnet-plus", async () => getMethod("setnet+")],
  ["rate", async () => validateSettings({ learning_rate: 1 })],
  ["beam", async () => validateSettings({ baem: 1 })],
  ["geo", () => loadDataset("gio")],
  ["paper-full", () => loadSweepFromSource("paperful")],
  ["demo", async () => buildUploadedSweep({ preset: "dmeo" }, () => undefined)],
  ["labeled", () => loadSweepText("labelled: 30")],
  ["seed", () => loadSweepText("grids: [{seeds: 1}]")],
])("a mistyped %s is suggested", async (name, call) => {
  await expect(call()).rejects.toThrow(`Did you mean ${name}?`);
});

test("any setting is found with a letter doubled, and a distant name gets no suggestion", () => {
  const names = describeSettings().map(({ name }) => name);
  for (const name of names) {
    for (let index = 0; index < name.length; index++) {
      const typed = name.slice(0, index + 1) + name.slice(index);
      expect(formatDidYouMean(typed, names)).toBe(` Did you mean ${name}?`);
    }
  }
  expect(formatDidYouMean("text", ["best"])).toBe("");
  for (const distant of ["", "x", "temperature", "x".repeat(1e6)]) {
    expect(formatDidYouMean(distant, names)).toBe("");
  }
});
