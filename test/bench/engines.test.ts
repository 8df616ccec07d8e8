import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("without PyTorch, the benchmark prints an install hint and still times setnet's engines", () => {
  const flags = ["--dataset", "demo", "--match", "LSTM, 20 short", "--rounds", "1"];
  const args = ["bench/engines/main.js", ...flags];
  const env = { ...process.env, SETNET_PYTHON: "no-such-python" };
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: "utf8" });
  expect(stderr).toMatch(/no-such-python has no PyTorch.*pytorch-cpu/);
  expect(stdout).toMatch(/`wasm` \|.*\n.*\n\| Step, LSTM, 20 short \| [\d.]+ ms /);
  expect(status).toBe(0);
});
