import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync, writeFileSync } from "node:fs";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { connectToCoordinator } from "../../coordinator/admin-client.js";
import { InputError } from "../../common/errors.js";
import {
  CLEAN_ENV,
  CLI_PATH,
  getWorkerPid,
  runSetnet,
  spawnSetnet,
  waitForStatus,
  TINY_MODEL_FLAGS,
} from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";
import { startTestCoordinator, startTestWorker } from "../helpers/local-cluster.js";
import {
  readConnectionInfoSync,
  createBearerHeader,
  sendRawRequest,
  openTcpConnection,
  formatRequestHead,
  readAllFileContents,
  readAuthTokens,
} from "../helpers/http-client.js";

afterEach(() => void vi.unstubAllEnvs());

const [FIRST, SECOND] = ["first-token-of-the-test", "second-token-of-the-test"];
const getStatusWithToken = async (origin, token) =>
  (await sendRawRequest(origin, "/api/status", { headers: createBearerHeader(token) })).status;

test("rotation revokes a token on open connections too, and keeps the other tokens", async () => {
  const coordinator = await startTestCoordinator();
  const old = readConnectionInfoSync(coordinator);
  const worker = await startTestWorker(coordinator);
  await coordinator.waitForStatus(({ workers }) => workers.length === 1);
  const headers = { ...createBearerHeader(old.adminToken), "content-type": "application/json" };
  const pendingRequest = await openTcpConnection(
    old.origin,
    formatRequestHead("POST /api/cancel", { ...headers, "content-length": 2 }),
  );

  await (await connectToCoordinator(coordinator.directory)).rotateTokens(["admin"]);
  pendingRequest.socket.end("{}");
  await pendingRequest.closed;
  expect(pendingRequest.received).toContain("401");
  expect(await getStatusWithToken(old.origin, old.adminToken)).toBe(401);
  expect(readConnectionInfoSync(coordinator)).toEqual({ ...old, adminToken: expect.any(String) });
  expect(worker.events).toEqual([{ type: "connected" }]);

  await (await connectToCoordinator(coordinator.directory)).rotateTokens(["worker"]);
  await expect(worker.ended).rejects.toThrow("refused the token");
  await startTestWorker(coordinator);
  await coordinator.waitForStatus(({ workers }) => workers.length === 1);

  const rotated = readConnectionInfoSync(coordinator);
  await coordinator.close();
  expect(readAuthTokens(await startTestCoordinator({ directory: coordinator.directory }))).toEqual(
    expect.arrayContaining([rotated.workerToken, rotated.adminToken]),
  );
});

test("a supplied token overrides the stored one, and rotates only when its file has changed", async () => {
  const first = await startTestCoordinator();
  await first.close();
  const file = createTemporaryFile("admin", `${FIRST}\n`);
  vi.stubEnv("SETNET_ADMIN_TOKEN_FILE", file);
  const coordinator = await startTestCoordinator({ directory: first.directory });
  const before = readConnectionInfoSync(coordinator);
  expect(await getStatusWithToken(before.origin, FIRST)).toBe(200);

  await expect(coordinator.rotateTokens(["worker", "admin"])).rejects.toThrow("has not changed");
  expect(readConnectionInfoSync(coordinator)).toEqual(before);
  writeFileSync(file, SECOND);
  await coordinator.rotateTokens(["admin"]);
  expect(await getStatusWithToken(before.origin, FIRST)).toBe(401);
  expect(await getStatusWithToken(before.origin, SECOND)).toBe(200);
});

test.each([
  [{ SETNET_WORKER_TOKEN: "tiny" }, "16 to 256"],
  [{ SETNET_WORKER_TOKEN: `${FIRST}&more` }, "16 to 256"],
  [{ SETNET_WORKER_TOKEN: FIRST, SETNET_ADMIN_TOKEN: FIRST }, "must all differ"],
  [{ SETNET_ADMIN_TOKEN: FIRST, SETNET_ADMIN_TOKEN_FILE: SECOND }, "not both"],
  [{ SETNET_ADMIN_TOKEN_FILE: FIRST }, "cannot be read (ENOENT)"],
])("an invalid supplied token is rejected without being quoted (%#)", async (env, message) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const error = await startTestCoordinator().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(message);
  for (const value of Object.values(env)) expect(error.message).not.toContain(value);
});

test("processes survive a rotation, and expose no token in logs, files or arguments", async () => {
  const outputDirectory = createTemporaryDirectory();
  const logFile = createTemporaryFile("train.log", "");
  const tokenFile = createTemporaryFile("worker", FIRST);
  const env = { SETNET_WORKER_TOKEN_FILE: tokenFile };
  const sweep = ["demo", "--labeled", "30", "--method", "supervised", "--set", "epochs=10000"];
  const log = openSync(logFile, "a");
  const train = spawn(
    process.execPath,
    [CLI_PATH, "train", ...sweep, ...TINY_MODEL_FLAGS, "--out", outputDirectory, "--workers", "1"],
    { env: { ...CLEAN_ENV, SETNET_ENGINE: "wasm", ...env }, stdio: ["ignore", log, log] },
  );
  onTestFinished(() => void train.kill());
  await waitForStatus(outputDirectory, ({ workers }) => workers.length > 0);
  await (await connectToCoordinator(outputDirectory)).pauseSweeps();

  const { origin } = readConnectionInfoSync({ directory: outputDirectory });
  const others = [
    spawnSetnet(["worker", "--out", outputDirectory]),
    spawnSetnet(["worker"], { env: { ...env, SETNET_JOIN: `${origin}/join` } }),
  ];
  const byLink = spawnSetnet(["worker", `${origin}/join#token=${FIRST}`]);
  const { workers } = await waitForStatus(outputDirectory, ({ workers }) => workers.length === 4);
  const pids = [train.pid, ...workers.map(getWorkerPid)];
  const commands = execFileSync("ps", ["-ww", "-o", "args=", "-p", pids.join()], {
    encoding: "utf8",
  });
  expect(commands.trim().split("\n")).toHaveLength(5);
  const tokens = readAuthTokens({ directory: outputDirectory });

  writeFileSync(tokenFile, SECOND);
  const rotated = await runSetnet(["rotate", "--out", outputDirectory]);
  expect(rotated.code).toBe(0);
  expect(await byLink.ended).toMatchObject({ code: 2, stderr: expect.stringContaining("refused") });
  const known = workers.map(({ id }) => id);
  await waitForStatus(
    outputDirectory,
    (now) => now.workers.filter(({ id }) => !known.includes(id)).length === 3,
  );
  tokens.push(...readAuthTokens({ directory: outputDirectory }));
  expect(new Set(tokens).size).toBe(6);

  for (const child of [train, ...others.map(({ child }) => child)]) child.kill();
  await Promise.all([once(train, "close"), ...others.map(({ ended }) => ended)]);
  const written = [readFileSync(logFile, "utf8"), ...readAllFileContents(outputDirectory)];
  const printed = [...others, byLink, rotated].map(({ stdout, stderr }) => stdout + stderr);
  expect(written[0]).toContain("setnet status");
  expect([commands, ...written, ...printed].join()).not.toMatch(new RegExp(tokens.join("|")));
});
