import { expect, test } from "vitest";
import { createInspector } from "../../inference/inspector/inspector-client.js";
import {
  startTestCoordinator,
  testDataset,
  startTestWorker,
  createSweepEntry,
  createSweep,
} from "../helpers/local-cluster.js";
import { createTab, openTab } from "../helpers/browser.js";

const clickLink = (page, name) => page.getByRole("link", { name }).first().click();

test("a double click on Resume resumes, however soon the button changes", async () => {
  const coordinator = await startTestCoordinator();
  await coordinator.submitSweep(createSweep());
  const { page, press } = await openTab(coordinator.dashboardLink);
  await press("Pause");
  await press("Resume");
  const pause = page.getByRole("button", { name: "Pause", disabled: false });
  await pause.hover();
  const requestPaths = [];
  page.on("request", (request) => requestPaths.push(new URL(request.url()).pathname));
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  // The form's request is sent after any request from the click.
  await clickLink(page, "New sweep");
  await page.getByRole("radio", { name: /^demo/ }).waitFor();
  expect(requestPaths).not.toContain("/api/pause");
  expect(coordinator.getStatus().sweeps[0].state).toBe("running");
});

test("Back restores the misprediction page and typed text", async () => {
  const unparsable = testDataset.train.slice(0, 30).map(({ utterance }, index) => ({
    utterance: [...utterance, `word${index}`],
    form: ["(", "unknown", ")"],
  }));
  const coordinator = await startTestCoordinator({
    loadDataset: async () => ({ ...testDataset, test: unparsable }),
    inspector: createInspector(),
  });
  await coordinator.submitSweep(
    createSweep({ runs: [createSweepEntry({ method: "supervised" })] }),
  );
  await startTestWorker(coordinator);
  const { page, press } = await openTab(coordinator.dashboardLink);
  async function expectTextRetained(field, text) {
    await field.fill(text);
    await clickLink(page, "Workers");
    await field.waitFor({ state: "detached" });
    await page.goBack();
    expect(await field.inputValue()).toBe(text);
  }

  await page.getByText("1 / 1").first().waitFor();
  await expectTextRetained(page.getByLabel("Filter runs"), "supervised");
  await clickLink(page, /supervised seed/);
  await clickLink(page, "Wrong predictions");
  await press("Next");
  await page.locator(".examples li").nth(10).waitFor({ state: "detached" });
  await page.locator(".examples a").first().click();
  await expectTextRetained(page.getByLabel("Sentence", { exact: true }), "not yet parsed");
  await page.goBack();
  expect(await page.getByText(/^\d of 2$/).textContent()).toBe("2 of 2");

  await clickLink(page, "New sweep");
  await page.getByRole("radio", { name: /A sweep file/ }).check();
  await expectTextRetained(page.locator("textarea"), "dataset: geo");
  await expectTextRetained(page.getByLabel("Name", { exact: true }), "mine");
});

test("Ctrl-click opens a run in a new tab, and the token is in no URL or persistent storage", async () => {
  const coordinator = await startTestCoordinator();
  await coordinator.submitSweep(createSweep());
  const { origin, hash } = new URL(coordinator.dashboardLink);
  const token = hash.split("=")[1];
  const { page } = await openTab(coordinator.dashboardLink);
  const context = page.context();
  const opened = context.waitForEvent("page");
  await page.getByRole("link", { name: /seed 1/ }).click({ modifiers: ["ControlOrMeta"] });
  const runPage = await opened;
  await runPage.bringToFront();
  await runPage.getByRole("link", { name: "Wrong predictions" }).waitFor({ timeout: 100_000 });
  const exposed = [runPage.url(), await page.content(), await context.storageState()];
  expect(JSON.stringify(exposed)).not.toContain(token);

  const otherProfile = await createTab();
  await otherProfile.page.goto(origin);
  await otherProfile.page.getByText("This dashboard needs its link").waitFor();
});
