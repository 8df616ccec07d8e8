import { expect, test, vi } from "vitest";
import { selectEngine } from "../../kernels/node/select-engine.js";
import { runOnEngine } from "../../worker-node/engine-runner.js";
import { WorkerSupervisor } from "../../worker-node/worker-supervisor.js";
import { createTemporaryFile } from "../helpers/temporary-files.js";

// A GPU whose device is lost as soon as it has passed its self-test.
vi.mock("../../kernels/node/load-webgpu-engine.js", () => ({
  async loadWebGpuEngine() {
    const { engine } = await selectEngine("wasm");
    const failed = Promise.resolve(new Error("the WebGPU device was lost"));
    return { engine: Object.assign(engine, { name: "webgpu", failed }), reason: "a GPU" };
  },
}));

test("auto falls back to the CPU after three device losses", async () => {
  const names = [];
  await runOnEngine(
    { engine: "auto", gpu: 0 },
    (name) => names.push(name),
    async (engine) => {
      if (engine.failed) throw await engine.failed;
    },
  );
  expect(names).toEqual(["webgpu", "webgpu", "webgpu", expect.stringMatching(/blas|wasm/)]);
});

test("an error other than a device loss is not retried", async () => {
  const run = vi.fn().mockRejectedValue(new Error("invalid link"));
  await expect(runOnEngine({ engine: "wasm" }, () => {}, run)).rejects.toThrow("invalid link");
  expect(run).toHaveBeenCalledOnce();
});

test("a local worker that its GPU driver keeps crashing is restarted on the CPU", async () => {
  const crash = "if (JSON.parse(process.argv[2]).gpu === 0) process.exit(139);";
  vi.stubEnv("NODE_OPTIONS", `--require "${createTemporaryFile("crash.cjs", crash)}"`);
  const messages = [];
  const workers = new WorkerSupervisor({
    engineRequests: [{ engine: "auto", gpu: 0 }],
    getJoinLink: () => "invalid",
    onNotice: (message) => messages.push(message),
  });
  await expect(workers.failure).rejects.toThrow("join link");
  await workers.stop();
  vi.unstubAllEnvs();
  expect(messages.slice(-2)).toEqual([
    expect.stringContaining("GPU 0 crashed repeatedly (exit code 139)"),
    expect.stringMatching(/^Engine: (blas|wasm)/),
  ]);
});
