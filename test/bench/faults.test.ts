import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/root.js";
import { spawnNode, TINY_MODEL_FLAGS } from "../helpers/cli.js";

const SETTINGS = ["maxSteps=400", "shardSize=8", "beam=1", "unlabeled=100"];
const SWEEP = ["--dataset", "demo", "--labeled", "30", "--seed", "1,2", ...TINY_MODEL_FLAGS];

// Windows has neither SIGSTOP nor a graceful SIGTERM.
test.skipIf(process.platform === "win32")(
  "each kind of real fault fires once, and the weights are those of an undisturbed run",
  async () => {
    const { code, stdout, stderr } = await spawnNode([
      join(ROOT, "bench/faults/main.js"),
      ...["--faults", "10", "--workers", "2", "--freeze", "1", "--"],
      ...[...SWEEP, ...SETTINGS.flatMap((setting) => ["--set", setting])],
    ]).ended;
    expect(code, stderr).toBe(0);
    expect(new Set(stdout.match(/(?<=^\d+\. )[^:]+/gm)).size).toBe(10);
    expect(stdout).toMatch(/have the hashes of the undisturbed ones:(\n[\da-f]{64}){2}\n$/);
  },
  300_000,
);

test("the crash benchmark measures a coordinator crash and a worker crash", async () => {
  const { code, stdout, stderr } = await spawnNode([
    join(ROOT, "bench/faults/crash-recovery.js"),
    ...["--crashes", "1", "--deaths", "1", "--after", "0"],
  ]).ended;
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/Work lost in a crash: median [\d.]+ s[^]*task restarts: median \d+ ms/);
});
