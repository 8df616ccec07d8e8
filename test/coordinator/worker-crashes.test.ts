import { expect, onTestFinished, test, vi } from "vitest";
import { createFakePlan } from "../../bench/simulation/fake-plans.js";
import { Scheduler } from "../../coordinator/scheduler/scheduler.js";
import { WorkerSupervisor } from "../../worker-node/worker-supervisor.js";
import { readBuildHash } from "../../worker-node/build-hash.js";
import { getWorkerPid } from "../helpers/cli.js";
import { startTestCoordinator } from "../helpers/local-cluster.js";

test.each([
  { isArriving: true, expectedReasons: [expect.stringContaining("memory")] },
  { isArriving: false, expectedReasons: [] },
])(
  "workers that die before they start fail a run only if its state was arriving: $isArriving",
  ({ isArriving, expectedReasons }) => {
    let now = 0;
    const scheduler = new Scheduler(() => now, Object.is);
    const plan = createFakePlan([{ objective: "parse", steps: 40, stepMs: 10 }], {
      cellFloats: 25e6,
    });
    const schedulingSpec = { plan, split: "never", getParseBatchCount: () => 1 };
    scheduler.addRun(1, schedulingSpec, { step: 0, teacherVersion: 0 });
    for (const worker of [1, 2, 3, 4, 5]) {
      scheduler.addWorker(worker, `process ${worker}`, "wasm plain");
      now += 10_000;
      expect(scheduler.scheduleTasks().at(-1)).toMatchObject({ type: "task", worker });
      now += 100;
      if (isArriving) scheduler.recordProgress(worker);
      scheduler.removeWorker(worker, true);
    }
    now += 60_000;
    expect(scheduler.scheduleTasks().map(({ reason }) => reason)).toEqual(expectedReasons);
  },
);

test.skipIf(process.platform === "win32")(
  "local workers are replaced however often they are killed for memory",
  async () => {
    const coordinator = await startTestCoordinator({ buildHash: readBuildHash() });
    let connections = 0;
    const workers = new WorkerSupervisor({
      engineRequests: [{ engine: "wasm" }],
      getJoinLink: () => coordinator.localJoinLink,
      onNotice: () => {},
      onEvent: ({ type }) => (connections += Number(type === "connected")),
    });
    onTestFinished(() => workers.stop());
    const waitForConnections = (count) =>
      Promise.race([
        workers.failure,
        vi.waitUntil(() => connections === count, { timeout: 100_000 }),
      ]);
    for (let kills = 0; kills < 5; kills++) {
      await waitForConnections(kills + 1);
      process.kill(getWorkerPid(coordinator.getStatus().workers.at(-1)), "SIGKILL");
    }
    await expect(waitForConnections(6)).resolves.toBe(true);
  },
);

test.skipIf(process.platform === "win32")(
  "a local worker is replaced after repeated kills during its startup",
  async () => {
    const coordinator = await startTestCoordinator({ buildHash: readBuildHash() });
    const connected = Promise.withResolvers<void>();
    let killCount = 0;
    const killChild = () => {
      if (killCount === 8) return;
      killCount++;
      for (const child of workers["children"]) child.kill("SIGKILL");
    };
    const workers = new WorkerSupervisor({
      engineRequests: [{ engine: "wasm" }],
      getJoinLink: () => coordinator.localJoinLink,
      onNotice: (message) => message.includes("died") && queueMicrotask(killChild),
      onEvent: ({ type }) => type === "connected" && connected.resolve(),
    });
    onTestFinished(() => workers.stop());
    killChild();
    await Promise.race([workers.failure, connected.promise]);
    expect(killCount).toBe(8);
  },
);
