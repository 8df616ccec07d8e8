import { expect, test } from "vitest";
import { fitToScreen } from "../../cli/output/live-screen.js";
import { formatStatusSections } from "../../cli/output/status.js";
import { arange } from "../../common/collections.js";
import { runSetnet, spawnSetnet, TINY_MODEL_FLAGS, waitUntil } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

/** Whole lines only. It throws on one that is not JSON. */
const parseJsonLines = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

async function stopProcess({ child, ended }) {
  child.kill("SIGINT");
  return (await ended).code;
}

test("status --watch follows a coordinator from before its start to after its end, which logs JSON", async () => {
  const out = createTemporaryDirectory();
  const textWatcher = spawnSetnet(["status", "--out", out, "--watch"]);
  const jsonWatcher = spawnSetnet(["status", "--out", out, "--watch", "--json"]);
  const getLatest = () => parseJsonLines(jsonWatcher.stdout).at(-1);
  await waitUntil(() => getLatest() && textWatcher.stdout.includes("No coordinator is running"));
  expect(getLatest()).toMatchObject({ runs: [], workers: [], joinLink: null });

  const flags = "--dataset demo --labeled 16 --method supervised --set maxSteps=10";
  const sweep = [...flags.split(" "), ...TINY_MODEL_FLAGS];
  const coordinator = spawnSetnet(["coordinator", "--out", out, "--log-format", "json", ...sweep]);
  const worker = spawnSetnet(["worker", "--out", out], { env: { SETNET_LOG_FORMAT: "json" } });
  await waitUntil(() => getLatest().joinLink && getLatest().sweeps[0]?.state === "done");
  await waitUntil(() => /100% +done, 1\/1 runs/.test(textWatcher.stdout));
  const { joinLink, runs } = getLatest();
  const running = { ...getLatest(), runs: [{ ...runs[0], state: "running", secondsLeft: 5 }] };
  expect(formatStatusSections(running)[2]).toMatch(/maxSteps=10\) +█+ 100% +5 s left$/);
  expect(formatStatusSections(running, 50)[2]).toMatch(
    /^(?=.{50}$)demo 16 supervised.*… +100% +5 s left$/,
  );
  expect([await stopProcess(worker), await stopProcess(coordinator)]).toEqual([0, 0]);
  await waitUntil(() => getLatest().joinLink === null);
  expect(getLatest().runs).toMatchObject([{ state: "done" }]);
  expect([await stopProcess(textWatcher), await stopProcess(jsonWatcher)]).toEqual([0, 0]);

  expect(coordinator.stdout + worker.stdout).toBe("");
  expect(parseJsonLines(coordinator.stderr)).toContainEqual(
    expect.objectContaining({
      level: "info",
      name: "setnet coordinator",
      sweep: "demo",
      steps: runs[0].step,
    }),
  );
  expect(parseJsonLines(coordinator.stderr)).toContainEqual(
    expect.objectContaining({ run: runs[0].id, accuracy: runs[0].accuracy.tree }),
  );
  expect(parseJsonLines(worker.stderr).at(-1)).toMatchObject({
    msg: "Stopped.",
    time: expect.stringMatching(/Z$/),
  });
  const token = /token=([\w-]+)/.exec(joinLink)[1];
  expect(coordinator.stderr + worker.stderr + textWatcher.stdout).not.toContain(token);
});

test("a fatal error is a line of JSON too, whatever text it quotes", async () => {
  const directory = `${createTemporaryDirectory()}/a"\n\u009b\u2028`;
  const { code, stderr } = await runSetnet(["serve", directory, "--log-format", "json"]);
  expect(code).toBe(2);
  expect(stderr).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(stderr)).toMatchObject({
    level: "fatal",
    msg: expect.stringContaining(directory),
  });
});

test("a frame truncates its longest sections to fit the terminal", () => {
  const createLines = (name, count) => arange(count).map((i) => `${name} ${i}`);
  const sections = [
    ["a head that is too wide"],
    createLines("run", 40),
    createLines("worker", 100),
  ];
  const texts = sections.map((lines) => lines.join("\n"));
  expect(fitToScreen(texts, 10, 20).split("\n")).toEqual([
    ...["a head that is too w", "ide", ""],
    ...["run 0", "run 1", "… 38 more lines", ""],
    ...["worker 0", "worker 1", "… 98 more lines"],
  ]);
});
