import { expect, test } from "vitest";
import {
  isProcessAlive,
  getWorkerPid,
  runSetnet,
  spawnSetnet,
  waitForStatus,
  TINY_MODEL_FLAGS,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const ONE_RUN = ["train", "--dataset", "demo", "--labeled", "100", ...TINY_MODEL_FLAGS];
/** Far longer than any test, so that it is still running when the fault is injected. */
const ENDLESS = [...ONE_RUN, "--set", "epochs=10000"];
const hasProgress = ({ runs, workers }) => runs[0]?.step > 0 && workers.length > 0;

// Windows cannot send a process Ctrl-C from outside.
const isWindows = process.platform === "win32";

test.skipIf(isWindows)("Ctrl-C saves, and the same command resumes", async () => {
  const out = createTemporaryDirectory();
  const first = spawnSetnet([...ENDLESS, "--out", out, "--workers", "1"]);
  const before = await waitForStatus(out, hasProgress);
  // A terminal signals the whole process group.
  process.kill(getWorkerPid(before.workers[0]), "SIGINT");
  first.child.kill("SIGINT");
  expect(await first.ended).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^Stopped.*is saved/m),
  });
  expect(isProcessAlive(getWorkerPid(before.workers[0]))).toBe(false);

  const second = spawnSetnet([...ENDLESS, "--out", out, "--workers", "0"]);
  const after = await waitForStatus(out, ({ runs }) => runs[0]?.state === "running");
  expect(after.runs[0].step).toBeGreaterThanOrEqual(before.runs[0].step);

  await runSetnet(["cancel", "--out", out]);
  expect(await second.ended).toMatchObject({ code: 1, stderr: expect.stringMatching(/cancelled/) });
});

test("a worker that dies is replaced, and workers die with their parent", async () => {
  const out = createTemporaryDirectory();
  const training = spawnSetnet([...ENDLESS, "--out", out, "--workers", "1"]);
  const killedPid = getWorkerPid((await waitForStatus(out, hasProgress)).workers[0]);
  process.kill(killedPid, "SIGKILL");
  const isReplacement = (worker) => getWorkerPid(worker) !== killedPid && worker.tasksDone > 0;
  const { workers } = await waitForStatus(out, ({ workers }) => workers.some(isReplacement));
  expect(training.stderr).toMatch(/A worker died/);

  training.child.kill("SIGKILL");
  await waitUntil(() => !isProcessAlive(getWorkerPid(workers.find(isReplacement))));
});
