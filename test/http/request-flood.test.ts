import { expect, test } from "vitest";
import { spawnSetnet, waitForStatus } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import { measureMemoryGrowthUnderFlood } from "../helpers/request-flood.js";
import { readConnectionInfoSync } from "../helpers/http-client.js";

test("under unauthenticated load, the coordinator bounds its memory, responds and logs nothing", async () => {
  const directory = createTemporaryDirectory();
  const coordinator = spawnSetnet(["coordinator", "--out", directory]);
  await waitForStatus(directory, () => coordinator.stderr.includes("dashboard"));
  const initialStderr = coordinator.stderr;
  const paths = { page: "/join", form: "/api/sweeps" };
  const { origin } = readConnectionInfoSync({ directory });
  const growthMb = await measureMemoryGrowthUnderFlood(coordinator.child.pid, origin, paths);
  expect(growthMb).toBeLessThan(300);
  await waitForStatus(directory, () => true);
  expect(coordinator.stderr).toBe(initialStderr);
  coordinator.child.kill();
  expect((await coordinator.ended).code).toBe(0);
});
