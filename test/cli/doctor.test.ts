import { join } from "node:path";
import { expect, test } from "vitest";
import { runSetnet } from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

const missingPath = join(createTemporaryDirectory(), "missingPath");
const NO_BACKENDS_ENV = { SETNET_BLAS: missingPath, VK_ICD_FILENAMES: missingPath, NODE_PATH: "" };

test("doctor times what works, and gives a hint for the rest", async () => {
  const { code, stdout } = await runSetnet(["doctor"], { env: NO_BACKENDS_ENV });
  expect(code).toBe(0);
  expect(stdout).toMatch(/^wasm: works, \d+\.\d ms a step$/m);
  expect(stdout).toMatch(/^blas: does not work\n.*SETNET_BLAS/m);
  expect(stdout).toMatch(/^tensorflow.*: (works|does not work\n.*`npm )/m);
  expect(stdout).toMatch(/^webgpu.*: (works|does not work\n.*driver)/m);
});

test("doctor survives engines that crash, and fails if none works", async () => {
  const crash = createTemporaryFile("crash.cjs", "if (process.send) process.exit(7);");
  const env = { ...NO_BACKENDS_ENV, NODE_OPTIONS: `--require ${JSON.stringify(crash)}` };
  const { code, stdout } = await runSetnet(["doctor", "--json"], { env });
  expect(code).toBe(1);
  const crashed = { works: false, detail: expect.stringContaining("crashed (exit code 7)") };
  expect(JSON.parse(stdout).engines.slice(0, 2)).toEqual([
    { engine: "wasm", ...crashed },
    { engine: "blas", ...crashed },
  ]);
});
