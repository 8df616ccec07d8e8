import { describe, expect, test } from "vitest";
import { waitUntil } from "../helpers/cli.js";
import { chromiumPath } from "../kernels/gpu-environment.js";
import {
  createTab,
  startBrowserTestCoordinator,
  openTab,
  addEngineToLink,
} from "../helpers/browser.js";

const LONG_RUN = { epochs: 10_000 };
const PHONE = { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true };

describe.skipIf(!chromiumPath)("the join page", () => {
  test("loads under 1 MB, all from its own origin, without CSP violations", async () => {
    const cluster = await startBrowserTestCoordinator();
    const { page, shows, inWorker } = await createTab();
    const urls = new Set();
    const pageErrors = [];
    page.context().on("request", (request) => urls.add(request.url()));
    page.on("console", (message) => message.type() === "error" && pageErrors.push(message.text()));
    page.on("pageerror", (error) => pageErrors.push(error.message));
    const response = await page.goto(addEngineToLink(cluster.joinLink, "webgpu"));
    await shows("headline", "Waiting for work");
    expect(pageErrors).toEqual([]);
    expect(response.headers()["content-security-policy"]).toMatch(/^default-src 'none';/);
    expect(response.headers()["content-security-policy"]).not.toMatch(/'unsafe-|\*|https?:/);

    const workerUrls = await inWorker(() =>
      performance.getEntriesByType("resource").map((entry) => entry.name),
    );
    let bytes = 0;
    for (const url of new Set([...urls, ...workerUrls])) {
      expect(new URL(url).origin).toBe(new URL(cluster.joinLink).origin);
      const { headers } = await fetch(url);
      expect(headers.get("content-encoding")).toBe("gzip");
      bytes += Number(headers.get("content-length"));
    }
    // The lower bound shows that the WebGPU engine was counted.
    expect(bytes).toBeGreaterThan(150_000);
    expect(bytes).toBeLessThan(1_000_000);

    // Another port is another origin. The CSP also applies to the Web Worker.
    const other = await startBrowserTestCoordinator();
    const attempt = `fetch("${new URL(other.joinLink).origin}/join", { mode: "no-cors" })`;
    const violation = await inWorker(`new Promise((resolve) => {
      addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
      ${attempt}.then(() => resolve("allowed"), () => {});
    })`);
    expect(violation).toBe("connect-src");
  });

  test("shows its work on a phone, and stops and starts", async () => {
    const cluster = await startBrowserTestCoordinator();
    await cluster.begin(LONG_RUN);
    const { page, shows, text, press } = await openTab(cluster.joinLink, PHONE);
    await shows("detail", /demo 16 setnet seed 1/);
    for (const id of ["speed", "examples", "tasks"]) await shows(id, /[1-9]/);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320);
    const button = await page.getByRole("button").boundingBox();
    expect(button.y + button.height).toBeLessThan(640);
    expect(button.height).toBeGreaterThanOrEqual(44);

    await press("Stop");
    await shows("state", "Stopped");
    await waitUntil(() => cluster.workers().length === 0);
    const { step } = cluster.run();
    await page.reload();
    expect(await text("state")).toBe("Stopped");
    await press("Start");
    await waitUntil(() => cluster.run().step > step);
  });

  test("sleeps 90% of the time at a duty cycle of 10%", async () => {
    const cluster = await startBrowserTestCoordinator();
    const tab = await openTab(cluster.joinLink);
    await tab.shows("headline", "Waiting for work");
    await tab.inWorker(() => {
      const originalSetTimeout = setTimeout;
      globalThis.sleepMs = 0;
      globalThis.setTimeout = (action, ms) => (
        (globalThis.sleepMs += ms),
        originalSetTimeout(action, ms)
      );
    });
    await cluster.begin({ epochs: 10 }, { name: "full" });
    await cluster.result("full");
    expect(await tab.inWorker(() => globalThis.sleepMs)).toBe(0);

    await tab.page.getByLabel("Effort").fill("10");
    await cluster.begin({ epochs: 100 }, { name: "light", method: "supervised" });
    const { workerSeconds } = await cluster.result("light");
    // Both times are from the worker's own clock. Loading a run adds no sleep time.
    const ratio = (await tab.inWorker(() => globalThis.sleepMs)) / (1000 * workerSeconds);
    expect(ratio).toBeGreaterThan(4);
    expect(ratio).toBeLessThan(10);
  });

  test("shows an invalid link's error as text, and accepts a corrected link", async () => {
    const cluster = await startBrowserTestCoordinator();
    const [address] = cluster.joinLink.split("#");
    const { page, shows } = await openTab(addEngineToLink(cluster.joinLink, "<b>cuda</b>"));
    await shows("problem", 'no engine "<b>cuda</b>"');
    await page.goto(address);
    await shows("problem", "no token");
    await page.goto(`${address}#token=wrong`);
    await shows("problem", "refused the token");
    await page.goto(cluster.joinLink);
    await shows("headline", "Waiting for work");
  });

  test("reloads itself when the coordinator serves another build", async () => {
    const old = await startBrowserTestCoordinator();
    const { page, shows } = await openTab(old.joinLink);
    await shows("headline", "Waiting for work");
    await page.route("**/build.txt", (route) => route.fulfill({ body: "newer" }), { times: 1 });
    const reloaded = page.waitForEvent("load");
    await old.close();
    await startBrowserTestCoordinator(old.directory, { buildHash: "newer" });
    await reloaded;
    // Only the coordinator's hash differs, so the reloaded page is rejected and does not loop.
    await shows("problem", "different builds");
  });
});
