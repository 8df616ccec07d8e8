import { join } from "node:path";
import { expect, test } from "vitest";
import { buildSweep } from "../../experiments/sweep-file/load-sweep.js";
import { createCustomDataset } from "../../datasets/custom/create-dataset.js";
import { createInspector } from "../../inference/inspector/inspector-client.js";
import { loadParser } from "../../inference/load-model.js";
import { runSetnet } from "../helpers/cli.js";
import {
  startTestCoordinator,
  runSweepToCompletion,
  startTestWorker,
  createSweepEntry,
  createSweep,
} from "../helpers/local-cluster.js";
import { createTab } from "../helpers/browser.js";
import { findAxeViolations } from "../helpers/accessibility.js";

const PARSE_URL = "**/api/runs/*/parse";

async function openDashboard(sweep, options) {
  const coordinator = await startTestCoordinator({ inspector: createInspector(), ...options });
  await startTestWorker(coordinator);
  const runs = await runSweepToCompletion(coordinator, sweep);
  const { page } = await createTab();
  await page.goto(coordinator.dashboardLink);
  await page.getByRole("link", { name: "Workers" }).waitFor();
  return {
    page,
    models: runs.map(({ id, model }) => ({ id, directory: join(coordinator.directory, model) })),
    navigateTo: (path, q) =>
      page.evaluate(`location.hash = "#/${path}?${new URLSearchParams({ q })}"`),
  };
}

test("Try retries, shows no stale or substituted model, and hints at unknown words", async () => {
  const sweep = createSweep({ runs: [20, 30].map((labeled) => createSweepEntry({ labeled })) });
  const { page, models, navigateTo } = await openDashboard(sweep);
  const [first, second] = models;
  const sentence = "show me the zebra";
  const output = page.locator("output");
  const parseWith = async ({ directory }) =>
    (await (await loadParser(directory)).parse(sentence)).form;

  await page.route(PARSE_URL, (route) => route.abort(), { times: 1 });
  await navigateTo(`try/${first.id}`, sentence);
  await page.getByText("The coordinator does not answer.").waitFor();
  await page.getByRole("button", { name: "Parse" }).click();
  expect(await output.textContent()).toBe(await parseWith(first));

  const { stderr } = await runSetnet(["parse", first.directory, sentence]);
  expect(stderr).toMatch(/^The model does not know: .*zebra/);
  expect(await page.getByRole("alert").allTextContents()).toEqual([stderr.trim()]);

  const blockedRequest = Promise.withResolvers();
  await page.route(PARSE_URL, blockedRequest.resolve, { times: 1 });
  await page.getByLabel("Model", { exact: true }).selectOption(second.id);
  const route = await blockedRequest.promise;
  await page.getByText("Parsing…").waitFor();
  expect(await output.count()).toBe(0);
  await route.continue();
  expect(await output.textContent()).toBe(await parseWith(second));

  await navigateTo("try/0123abcd", sentence);
  await page.getByText("No finished run has the id 0123abcd").waitFor();
  expect([await output.count(), page.url()]).toEqual([0, expect.stringContaining("try/0123abcd")]);
  expect(await findAxeViolations(page)).toEqual([]);
  await page.getByRole("link", { name: "Choose another model" }).click();
  await output.waitFor();
  expect(await page.getByLabel("Sentence").inputValue()).toBe(sentence);
});

test("Try gives no parse below the model's threshold, and shows the rejected candidate", async () => {
  const train = ["red", "blue", "green", "old", "new"].flatMap((kind) =>
    ["show", "list", "find", "get"].map((verb) => ({
      utterance: `${verb} ${kind} cars`,
      form: `cars(${kind})`,
    })),
  );
  const set = { hidden: [16], embedding: [8], maxSteps: [60], rate: [0.05], batch: [4] };
  const sweep = await buildSweep({}, { set, train, dev: train }, {});
  const { page, models, navigateTo } = await openDashboard(sweep, {
    loadDataset: async (data) => createCustomDataset(data),
  });
  await navigateTo(`try/${models[0].id}`, "show red cars");
  expect(await page.locator("output").textContent()).toBe("cars(red)");

  await navigateTo(`try/${models[0].id}`, "who composed the variations for red violins");
  await page.getByText("The confidence is below the model's threshold").waitFor();
  await page.getByRole("heading", { name: "Rejected candidate" }).waitFor();
  expect(await page.locator("output").count()).toBe(0);
  expect(await findAxeViolations(page)).toEqual([]);
});
