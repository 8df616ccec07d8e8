import { expect, test } from "vitest";
import { loadSweep, train } from "../../library/index.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

test("on the demo's development set, the unlabeled corpus is a clear gain", async () => {
  const sweep = await loadSweep("demo", { labeled: "100", reproducible: true });
  const out = createTemporaryDirectory();
  const { results } = await train(sweep, { out, workers: 1, engine: "wasm" });
  const dev = Object.fromEntries(results.map((run) => [run.method, run.devAccuracy.tree]));
  expect(dev.setnet).toBeGreaterThan(dev.supervised + 5);
});
