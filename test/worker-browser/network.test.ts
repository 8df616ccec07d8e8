import { chmodSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import {
  connectNamespaces,
  GUEST,
  canCreateNamespaces,
  SERVER,
  spawnSetnetInNamespace,
} from "../helpers/network-namespaces.js";
import { readResultsFile, TINY_MODEL_FLAGS, waitUntil } from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";
import { chromiumPath } from "../kernels/gpu-environment.js";
import { launchBrowser, createTab } from "../helpers/browser.js";

test.skipIf(!chromiumPath || !canCreateNamespaces)(
  "a tab on another machine joins over TLS, past the browser's warning, and gets navigator.gpu",
  async () => {
    connectNamespaces();
    const out = createTemporaryDirectory();
    const flags = "--dataset demo --labeled 30 --set maxSteps=20 --workers 0 --host 0.0.0.0";
    const args = ["train", ...flags.split(" "), ...TINY_MODEL_FLAGS, "--out", out];
    const server = spawnSetnetInNamespace(SERVER, args);
    const [, link] = await waitUntil(() => /Join link: (\S+)\n/.exec(server.stderr));
    expect(link).toMatch(/^https:\/\/192\.0\.2\.1:\d+\/join#token=\w+&fingerprint=[\da-f]{64}$/);

    const script = `#!/bin/sh\nexec ip netns exec ${GUEST} "${chromiumPath}" --no-proxy-server "$@"\n`;
    const guestChromium = createTemporaryFile("chromium", script);
    chmodSync(guestChromium, 0o755);
    const browser = await launchBrowser(guestChromium);
    onTestFinished(() => browser.close());
    const tab = await createTab({}, browser);
    await expect(tab.page.goto(link)).rejects.toThrow("ERR_CERT_AUTHORITY_INVALID");
    await tab.page.click("#details-button");
    await tab.page.click("#proceed-link");

    await tab.shows("engine-reason", "software adapter");
    expect(await tab.inWorker(async () => !!(await navigator.gpu.requestAdapter()))).toBe(true);
    expect(await server.ended).toEqual([0, null]);
    expect(readResultsFile(out).runs).toHaveLength(1);
    await tab.shows("tasks", /[1-9]/);
  },
);
