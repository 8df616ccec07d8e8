import { once } from "node:events";
import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join as joinPath } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectToCoordinator } from "../../coordinator/admin-client.js";
import { loadDataset } from "../../datasets/benchmarks/load-dataset.js";
import { createCustomDataset } from "../../datasets/custom/create-dataset.js";
import { InputError } from "../../common/errors.js";
import { runSetnet } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import {
  startTestCoordinator,
  testDataset,
  startTestWorker,
  createSweepEntry,
  createSweep,
} from "../helpers/local-cluster.js";
import {
  readConnectionInfoSync,
  createBearerHeader,
  sendRawRequest,
  readAllFileContents,
  readAuthTokens,
  WEBSOCKET_UPGRADE_HEADERS,
  startWithRouteCapture,
} from "../helpers/http-client.js";

/** Routes without authentication. Add one only if it exposes no user data. */
const PUBLIC_ROUTES = [/^\/((join|dashboard)(\/[\w.-]+)?)?$/, /^\/socket$/, /^\/healthz$/];
const METRICS_ROUTES = ["/metrics"];

const isPublicRoute = ({ method, url }) =>
  ["GET", "HEAD"].includes(method) && PUBLIC_ROUTES.some((pattern) => pattern.test(url));

/** Requests `route`; a GET is also sent as a WebSocket upgrade. */
function requestRoute(origin, { method, url }, headers) {
  const path = url.replace(/:\w+|\*/g, "test");
  const body = ["GET", "HEAD"].includes(method) ? undefined : {};
  const headerVariants =
    method === "GET" ? [headers, { ...headers, ...WEBSOCKET_UPGRADE_HEADERS }] : [headers];
  return Promise.all(
    headerVariants.map((headers) => sendRawRequest(origin, path, { method, headers, body })),
  );
}

test("the client submits, follows and cancels sweeps, and no token is logged or reported", async () => {
  const coordinator = await startTestCoordinator();
  const client = await connectToCoordinator(coordinator.directory);
  await client.submitSweep(createSweep({ name: "first" }));
  expect(await client.cancelSweeps()).toEqual(["first"]);
  await expect(
    client.submitSweep(createSweep({ runs: [createSweepEntry({ labeled: 9999 })] })),
  ).rejects.toThrow(InputError);
  await client.submitSweep(createSweep());
  await startTestWorker(coordinator);
  await coordinator.waitForSweep("test");
  expect((await client.getResults("test")).runs).toEqual(coordinator.getResults("test").runs);
  expect(await client.getStatus()).toMatchObject({
    joinLink: client.joinLink,
    workers: [{ name: "tester" }],
    runs: [{ state: "cancelled" }, { state: "done", progress: 1 }],
  });

  const to = createTemporaryDirectory();
  const sweepDirectory = joinPath(coordinator.directory, "sweeps/test");
  const report = await runSetnet(["report", sweepDirectory, "--to", to]);
  expect(report.code).toBe(0);
  const written = [
    ...coordinator.logLines,
    report.stdout,
    ...readAllFileContents(to),
    ...readAllFileContents(coordinator.directory),
  ];
  expect(written.join()).not.toMatch(new RegExp(readAuthTokens(coordinator).join("|")));
  await coordinator.close();
  await expect(connectToCoordinator(coordinator.directory)).rejects.toThrow(
    "No coordinator is running",
  );
});

test.skipIf(process.platform === "win32")("the token file is owner-only", async () => {
  const { directory } = await startTestCoordinator();
  expect(statSync(joinPath(directory, "coordinator.json")).mode & 0o077).toBe(0);
});

test("without the admin token, every non-public route returns 401 and changes nothing", async () => {
  const coordinator = await startWithRouteCapture(startTestCoordinator);
  await coordinator.submitSweep(createSweep());
  const connectionInfo = readConnectionInfoSync(coordinator);
  const { origin, adminToken, workerToken, metricsToken } = connectionInfo;
  expect(coordinator.routes).toContainEqual({ method: "POST", url: "/api/sweeps" });
  // Another listener could serve requests that bypass the route table and its auth hook.
  for (const event of ["upgrade", "checkContinue", "connect"]) {
    expect(coordinator.app.server.listenerCount(event)).toBe(event === "upgrade" ? 1 : 0);
  }

  const unknown = { method: "GET", url: "/no/such/route" };
  for (const route of [...coordinator.routes, unknown].filter((route) => !isPublicRoute(route))) {
    const invalidTokens = ["", adminToken.slice(1), workerToken];
    if (!METRICS_ROUTES.includes(route.url)) invalidTokens.push(metricsToken);
    const attempts = invalidTokens.flatMap((token) => [
      createBearerHeader(token),
      { "sec-websocket-protocol": `setnet, bearer.${token}` },
    ]);
    for (const headers of [{}, ...attempts]) {
      for (const { status } of await requestRoute(origin, route, headers)) {
        expect(status, `${route.method} ${route.url}`).toBe(401);
      }
    }
  }
  expect(coordinator.getStatus().sweeps).toMatchObject([{ state: "running" }]);
  expect(readConnectionInfoSync(coordinator)).toEqual(connectionInfo);

  const secrets = new RegExp([...readAuthTokens(coordinator), coordinator.directory].join("|"));
  for (const route of coordinator.routes.filter(isPublicRoute)) {
    for (const { text } of await requestRoute(origin, route, {})) expect(text).not.toMatch(secrets);
  }
  for (const headers of [
    createBearerHeader(adminToken),
    { "sec-websocket-protocol": `bearer.${adminToken}` },
  ]) {
    expect((await sendRawRequest(origin, "/api/status", { headers })).status).toBe(200);
  }
});

test("a foreign Origin or Host is rejected on every route, even with the token", async () => {
  const coordinator = await startWithRouteCapture(startTestCoordinator);
  const { origin, adminToken } = readConnectionInfoSync(coordinator);
  const own = { ...createBearerHeader(adminToken), origin };
  expect((await sendRawRequest(origin, "/api/status", { headers: own })).status).toBe(200);
  const headers = { ...own, ...WEBSOCKET_UPGRADE_HEADERS };
  expect((await sendRawRequest(origin, "/socket", { headers })).status).toBe(101);
  const others = [
    { origin: "http://site.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { host: "site.example", origin: "http://site.example" },
    { host: "127.0.0.1.site.example" },
  ];
  for (const route of coordinator.routes) {
    for (const other of others) {
      for (const { status } of await requestRoute(origin, route, { ...own, ...other })) {
        expect(status, `${route.method} ${route.url}`).toBe(403);
      }
    }
  }
});

describe("authenticated input", () => {
  const SECRET = "not-for-callers";

  /** Starts a coordinator with the real dataset loaders, next to files that it must not disclose. */
  async function startCoordinatorWithSecretFiles() {
    const outer = createTemporaryDirectory();
    const directory = joinPath(outer, "cluster");
    const secret = joinPath(outer, "secret");
    mkdirSync(secret);
    const names = ["results.json", "model.json", "train.txt", "test.txt", "pairs.csv"];
    for (const name of names) writeFileSync(joinPath(secret, name), `${SECRET}\t${SECRET}\n`);
    const load = (source) => {
      if (typeof source !== "string") return createCustomDataset(source);
      return source === "demo" ? testDataset : loadDataset(source, { dataDir: outer });
    };
    const coordinator = await startWithRouteCapture(() =>
      startTestCoordinator({ directory, loadDataset: load }),
    );
    const { origin, adminToken } = readConnectionInfoSync(coordinator);
    const secrets = new RegExp([SECRET, ...readAuthTokens(coordinator)].join("|"));
    const listFiles = () => readdirSync(outer, { recursive: true }).sort();
    return {
      coordinator,
      origin,
      headers: createBearerHeader(adminToken),
      secret,
      secrets,
      files: listFiles,
    };
  }

  test("a submitted sweep that references a file or directory is rejected", async () => {
    const {
      origin,
      headers,
      secret,
      secrets,
      files: listFiles,
    } = await startCoordinatorWithSecretFiles();
    const before = listFiles();
    const pairs = [{ utterance: "a", form: "a" }];
    const own = { name: "own", unorderedOperators: [], train: pairs };
    const paths = [
      "..",
      "../secret",
      "../../secret",
      "..\\secret",
      "a/../..",
      "a\0",
      "a\n",
      secret,
    ];
    const file = joinPath(secret, "pairs.csv");
    const sweeps = [
      ...paths.flatMap((path) => [
        { name: path },
        { runs: [createSweepEntry({ dataset: path })] },
        { runs: [createSweepEntry({ method: path })] },
        { runs: [createSweepEntry({ dataset: path })], data: { ...own, name: path } },
      ]),
      { runs: [createSweepEntry({ dataset: "secret" })] },
      { runs: [createSweepEntry({ set: { embeddings: file } })] },
      ...["train", "unlabeled", "entities", "embeddings", "codes", "dataDir", "folder"].flatMap(
        (key) => [
          { [key]: file },
          { runs: [createSweepEntry({ dataset: "own" })], data: { ...own, [key]: file } },
        ],
      ),
    ];
    for (const changes of sweeps) {
      const body = createSweep(changes);
      const options = { method: "POST", headers, body };
      const { status, text } = await sendRawRequest(origin, "/api/sweeps", options);
      expect(status, JSON.stringify(changes)).toBe(400);
      expect(text).not.toMatch(secrets);
    }
    expect(listFiles()).toEqual(before);
  });

  test("no key of an uploaded sweep file is read as a path", async () => {
    const {
      origin,
      headers,
      secret,
      secrets,
      files: listFiles,
    } = await startCoordinatorWithSecretFiles();
    const before = listFiles();
    const post = (body) =>
      sendRawRequest(origin, "/api/sweep-files", { method: "POST", headers, body });
    // The error for an unknown key lists the valid ones, so new keys are covered automatically.
    const keys = /The keys are (.*);/
      .exec((await post({ text: "unknown: 1" })).text)[1]
      .split(", ");
    expect(keys).toEqual(expect.arrayContaining(["train", "lexicon", "codes"]));
    const train = [{ utterance: "a", form: "a" }];
    for (const key of keys) {
      for (const rest of [{ dataset: "demo" }, { train }]) {
        const responses = [];
        for (const name of ["pairs.csv", "other.csv"]) {
          // `labeled` is too large, so no request starts a sweep.
          const sweep = { ...rest, labeled: 9999, [key]: joinPath(secret, name) };
          const { status, text } = await post({ text: JSON.stringify(sweep), fileName: "../a" });
          expect(status, key).toBe(400);
          expect(text).not.toMatch(secrets);
          responses.push(text.replaceAll(name, ""));
        }
        expect(responses[0], "a file that exists, and one that does not").toBe(responses[1]);
      }
    }
    expect(listFiles()).toEqual(before);
  });

  test("a submitted form has the same length limit as one from a file", async () => {
    const { origin, headers } = await startCoordinatorWithSecretFiles();
    const train = [{ utterance: "a", form: `(f "${"a".repeat(2e7)}")` }];
    const data = { name: "own", unorderedOperators: [], train };
    const body = createSweep({ runs: [createSweepEntry({ dataset: "own" })], data });
    const response = await sendRawRequest(origin, "/api/sweeps", { method: "POST", headers, body });
    expect(response).toEqual({ status: 400, text: expect.stringContaining("50,000") });
  });

  test("no route parameter allows path traversal", async () => {
    const { coordinator, origin, headers, secret, secrets } =
      await startCoordinatorWithSecretFiles();
    await startTestWorker(coordinator);
    await coordinator.submitSweep(createSweep());
    await coordinator.waitForSweep("test");
    const [{ id }] = coordinator.getResults("test").runs;
    expect(
      (await sendRawRequest(origin, `/api/runs/${id}/model/model.json`, { headers })).status,
    ).toBe(200);
    const targets = ["", "coordinator.json", "secret", "secret/model.json"];
    const paths = [1, 2, 3, 4, 5].flatMap((up) => targets.map((to) => "../".repeat(up) + to));
    const values = [...paths, secret, `${secret}/model.json`, "__proto__"].flatMap((path) => [
      encodeURIComponent(path),
      encodeURIComponent(path.replaceAll("/", "\\")),
      encodeURI(path),
    ]);
    const routes = coordinator.routes.filter(
      ({ method, url }) => method !== "HEAD" && /[:*]/.test(url),
    );
    expect(routes.length).toBeGreaterThan(0);
    for (const { method, url } of routes) {
      // Varies one parameter at a time; the others are valid.
      for (const parameter of url.match(/:\w+|\*/g)) {
        for (const value of values) {
          const path = url.replace(/:\w+|\*/g, (one) =>
            one === parameter ? value : ({ ":name": "test", ":id": id }[one] ?? "model.json"),
          );
          const body = method === "GET" ? undefined : {};
          const { status, text } = await sendRawRequest(origin, path, { method, headers, body });
          expect([400, 404, 414], `${method} ${path}`).toContain(status);
          expect(text).not.toMatch(secrets);
        }
      }
    }
  });
});

test("a busy port is an error if it was requested, and is skipped otherwise", async () => {
  const first = await startTestCoordinator();
  const port = Number(new URL(first.joinLink).port);
  await first.close();
  const portHolder = createServer().listen(port, "127.0.0.1");
  onTestFinished(() => void portHolder.close());
  await once(portHolder, "listening");
  await expect(startTestCoordinator({ directory: first.directory, port })).rejects.toThrow(
    `Port ${port} on 127.0.0.1 is in use`,
  );
  const second = await startTestCoordinator({ directory: first.directory });
  expect(Number(new URL(second.joinLink).port)).not.toBe(port);
});

test("at most one of several concurrent coordinators starts in a directory", async () => {
  const directory = createTemporaryDirectory();
  const starts = await Promise.allSettled([1, 2, 3].map(() => startTestCoordinator({ directory })));
  const rejected = starts.filter(({ status }) => status === "rejected");
  expect(rejected.length).toBeGreaterThanOrEqual(2);
  for (const { reason } of rejected) expect(reason.message).toContain("Another coordinator");
});
