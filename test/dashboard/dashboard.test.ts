import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { unzipSync } from "fflate";
import { expect, test } from "vitest";
import { createInspector } from "../../inference/inspector/inspector-client.js";
import { loadParser } from "../../inference/load-model.js";
import { InputError } from "../../common/errors.js";
import { runSetnet } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import {
  startTestCoordinator,
  testDataset,
  runSweepToCompletion,
  startTestWorker,
  createSweepEntry,
  createSweep,
  TINY_SETTINGS,
  trainSteps,
} from "../helpers/local-cluster.js";
import { createTab } from "../helpers/browser.js";
import { findAxeViolations } from "../helpers/accessibility.js";

const MARKUP = "<img/src=x/onerror=alert>";
const appendMarkup = ({ utterance, form }) => ({ utterance: [...utterance, MARKUP], form });
const markupDataset = {
  ...testDataset,
  train: testDataset.train.map(appendMarkup),
  test: [
    ...testDataset.test
      .slice(0, 8)
      .map((pair) => ({ ...appendMarkup(pair), form: ["(", MARKUP, ")"] })),
    // The gold form has no predicate, so this misprediction has another error category.
    { utterance: ["odd", "one"], form: ["(", ")"] },
  ],
};

/** `pageErrors` collects uncaught errors, CSP violations and cross-origin requests. */
async function openDashboard({ dashboardLink: link }, options = {}) {
  const { page } = await createTab(options);
  const pageErrors = [];
  page.on("pageerror", (error) => pageErrors.push(error.message));
  page.on(
    "console",
    (line) => /Content Security/i.test(line.text()) && pageErrors.push(line.text()),
  );
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(link).origin) pageErrors.push(request.url());
  });
  const response = await page.goto(link);
  return {
    page,
    pageErrors,
    response,
    waitForText: (text) => page.getByText(text).first().waitFor(),
    /** Activates an element with the keyboard: Tab until it has the focus, then Enter. */
    async activate(role, name) {
      const target = page.getByRole(role, { name }).first();
      await target.waitFor();
      for (
        let tabCount = 0;
        !(await target.evaluate((element) => element.matches(":focus")));
        tabCount++
      ) {
        expect(tabCount, `Tab presses to reach ${name}`).toBeLessThan(60);
        await page.keyboard.press("Tab");
      }
      await page.keyboard.press("Enter");
    },
    /** Checks for injected markup, axe violations and overflow, at phone and desktop widths. */
    async expectAccessibleLayout() {
      expect(await page.locator("main img").count()).toBe(0);
      for (const [colorScheme, width] of [
        ["dark", 360],
        ["light", 1280],
      ]) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize({ width, height: 720 });
        expect(await findAxeViolations(page)).toEqual([]);
        expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(
          width,
        );
      }
    },
  };
}

test("a sweep can be followed to its models by keyboard, and user markup is escaped", async () => {
  const coordinator = await startTestCoordinator({
    loadDataset: async () => markupDataset,
    inspector: createInspector(),
  });
  const set = { probes: 2, beam: 3 };
  await coordinator.submitSweep(
    createSweep({ runs: [20, 30].map((labeled) => createSweepEntry({ labeled, set })) }),
  );
  const { page, waitForText, activate, expectAccessibleLayout, pageErrors, response } =
    await openDashboard(coordinator);
  expect(response.headers()["content-security-policy"]).toMatch(/^default-src 'none'(?!.*unsafe)/);
  await waitForText("No worker has joined");
  expect(page.url()).not.toContain("token");

  // The worker blocks after its first result, until the page has rendered that progress.
  const { promise: held, resolve: release } = Promise.withResolvers<void>();
  const yieldToEventLoop = () =>
    coordinator.getStatus().sweeps[0].progress > 0 ? held : setImmediate();
  await startTestWorker(coordinator, { name: MARKUP, yieldToEventLoop });
  await page.waitForFunction(() => document.querySelector("progress").value > 0);
  await waitForText("0 / 2");
  release();
  await waitForText("2 / 2");
  await page.getByRole("img", { name: /Accuracy on demo.* at 20 to .* at 30/ }).waitFor();
  await expectAccessibleLayout();

  await activate("link", "Workers");
  await page.getByRole("cell", { name: MARKUP }).waitFor();
  expect(await page.getByLabel("Join link", { exact: true }).inputValue()).toBe(
    coordinator.joinLink,
  );
  await page.getByRole("application").press("ArrowLeft");
  // Its last task is the verification of a finished run.
  await waitForText(/onerror=alert>: gradients for demo \d+ setnet/);
  expect(await page.locator(".legend li").allTextContents()).toEqual([
    "demo 20 setnet seed 1",
    "demo 30 setnet seed 1",
  ]);
  await expectAccessibleLayout();

  await activate("link", "Sweeps");
  await activate("link", /demo 30 setnet/);
  for (const name of [
    /^Loss.*target-generation/,
    /^Teacher.*teacher: \d/,
    /^The ramp/,
    /^Pseudo.*changed/,
  ]) {
    await page.getByRole("img", { name }).waitFor();
  }
  await expectAccessibleLayout();

  await activate("link", "Wrong predictions");
  await waitForText("9 of 9 predictions are wrong");
  const insertion = page.locator("ins", { hasText: MARKUP }).first();
  await insertion.waitFor();
  await activate("button", /^(extra predicate|structure) 1$/);
  await insertion.waitFor({ state: "detached" });
  expect(await page.getByRole("listitem").getByRole("link").allTextContents()).toEqual(["odd one"]);
  await activate("button", "all 9");
  await insertion.waitFor();
  await expectAccessibleLayout();

  const downloading = page.waitForEvent("download");
  await activate("button", "Download the model");
  const directory = createTemporaryDirectory();
  const zip = readFileSync(await (await downloading).path());
  for (const [name, bytes] of Object.entries(unzipSync(zip))) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), bytes);
  }
  writeFileSync(join(directory, "model.zip"), zip);
  await expect(loadParser(join(directory, "model.zip"))).rejects.toThrow("Unzip it");
  const sentence = `show me cabins with ${MARKUP}`;
  const parser = await loadParser(join(directory, "demo-30-setnet-seed1"));
  await activate("link", "Try a sentence");
  await page.getByLabel("Sentence").pressSequentially(`${sentence}\n`);
  await page.getByRole("columnheader", { name: "cabins" }).waitFor();
  expect(await page.locator("output").textContent()).toBe((await parser.parse(sentence)).form);
  await expectAccessibleLayout();
  expect(pageErrors).toEqual([]);
});

test("sweeps can be submitted, paused, resumed and cancelled, and their errors are shown", async () => {
  const coordinator = await startTestCoordinator({
    async loadDataset(name) {
      if (name === "demo") return testDataset;
      throw new InputError("Could not download geo. Use --data-dir.");
    },
  });
  const getSweepState = () => coordinator.getStatus().sweeps[0].state;
  const { page, waitForText, activate, expectAccessibleLayout, pageErrors } =
    await openDashboard(coordinator);
  await waitForText("No sweep yet");
  await activate("link", "Start a sweep");
  await page.getByRole("radio", { name: /^paper 13 runs/ }).check();
  await activate("button", "Start the sweep");
  await waitForText("Could not download geo");
  await page.getByRole("radio", { name: "A sweep file" }).check();
  const buffer = Buffer.from(JSON.stringify({ dataset: "demo", labeled: 30, set: TINY_SETTINGS }));
  await page
    .getByLabel("Load a sweep file")
    .setInputFiles({ name: "study.json", mimeType: "text/plain", buffer });
  await page.getByLabel("study.json").waitFor();
  await expectAccessibleLayout();
  await activate("button", "Start the sweep");

  await activate("button", "Pause");
  await page.getByRole("button", { name: "Resume" }).waitFor();
  expect(getSweepState()).toBe("paused");
  await activate("button", "Resume");
  await page.getByRole("button", { name: "Pause" }).waitFor();
  await activate("button", "Cancel");
  expect(getSweepState()).toBe("running");
  await activate("button", "Cancel the sweep");
  await page.getByRole("button", { name: "cancelled 1" }).waitFor();
  expect(getSweepState()).toBe("cancelled");
  expect(await page.locator(":focus").getAttribute("aria-label")).toMatch(/^Sweep /);
  await page.getByRole("button", { name: "Resume" }).click();
  await page.getByRole("button", { name: "Pause" }).waitFor();
  expect(getSweepState()).toBe("running");

  await coordinator.submitSweep(createSweep({ runs: [createSweepEntry({ dataset: "geo" })] }), {
    waitForData: true,
  });
  await waitForText("Use --data-dir. The coordinator tries again");
  await expectAccessibleLayout();
  expect(pageErrors).toEqual([]);
});

test("a stopped sweep is listed until it is resumed, and the layout stacks on a phone", async () => {
  const sweep = createSweep({
    runs: [20, 22, 24, 26, 28, 30].map((labeled) => createSweepEntry({ labeled })),
  });
  const first = await startTestCoordinator();
  await first.submitSweep(sweep, { isMainSweep: true });
  await first.close();
  const second = await startTestCoordinator({ directory: first.directory });
  const { page, waitForText } = await openDashboard(second, {
    viewport: { width: 360, height: 720 },
  });
  await waitForText("Sweep test has 6 runs left");
  const { stdout } = await runSetnet(["status", "--out", first.directory]);
  expect(stdout).toContain("6 runs left. It is stopped: submit it again");

  await second.submitSweep(sweep);
  await waitForText("0 / 6");
  expect(await page.getByText("runs left").count()).toBe(0);
  const bar = await page.getByLabel("Progress of test").boundingBox();
  expect((await page.getByText("Accuracy on demo").boundingBox()).y).toBeGreaterThan(
    bar.y + bar.height,
  );
});

test("each evaluation split has a series, and a previous run that another sweep queues stays listed", async () => {
  const runs = [20, 30].map((labeled) => createSweepEntry({ labeled, set: { maxSteps: 4 } }));
  const first = await startTestCoordinator();
  const worker = await startTestWorker(first);
  for (const scoreOn of ["test", "dev"])
    await runSweepToCompletion(first, createSweep({ runs, scoreOn }));
  await worker.stop();
  await first.close();

  const second = await startTestCoordinator({ directory: first.directory });
  await second.submitSweep(createSweep({ name: "other", runs }));
  const { page, waitForText } = await openDashboard(second);
  await waitForText("4 earlier runs");
  const table = page.getByRole("table", { name: "Runs of earlier test" });
  expect(new Set(await table.getByRole("link").allTextContents()).size).toBe(4);
  for (const split of ["test", "dev"])
    await page.getByText(`setnet, scored on ${split}`, { exact: true }).waitFor();
});

test("the page survives a coordinator restart, and asks for a link when its token is rejected", async () => {
  const first = await startTestCoordinator();
  await first.submitSweep(createSweep());
  await trainSteps(first, 5);
  const { page, waitForText, expectAccessibleLayout, pageErrors } = await openDashboard(first);
  await waitForText("0 / 1");
  await first.close();
  await waitForText(`setnet coordinator --out "${first.directory}"`);

  const second = await startTestCoordinator({ directory: first.directory });
  await startTestWorker(second);
  await waitForText("1 / 1");
  expect(await page.getByRole("alert").count()).toBe(0);
  await page.reload();
  await waitForText("1 / 1");

  await second.rotateTokens(["admin"]);
  await waitForText("The coordinator refused this token");
  expect(await page.getByText("1 / 1").count()).toBe(0);
  await expectAccessibleLayout();
  const { stdout } = await runSetnet(["dashboard", "--out", first.directory]);
  await page.getByLabel("The link").fill(stdout.trim());
  await page.keyboard.press("Enter");
  await waitForText("1 / 1");
  expect(pageErrors).toEqual([]);
});
