/**
 * Size limits and timeouts of the HTTP server. Its interval timers are faked and advanced manually.
 */
import { once } from "node:events";
import { Readable } from "node:stream";
import * as fc from "fast-check";
import { pack } from "msgpackr";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { JsonLimitValidator, MAX_JSON_DEPTH } from "../../http/body-limits.js";
import { createHttpServer } from "../../http/create-server.js";
import {
  MAX_PENDING_CONNECTIONS,
  IDLE_TIMEOUT_SECONDS,
  MIN_PROGRESS_BYTES,
} from "../../http/connection-tracker.js";
import { MAX_PRE_AUTH_BYTES } from "../../http/websocket-router.js";
import { loadOrCreateCertificate } from "../../storage/tls-certificate.js";
import { WorkerConnection } from "../../coordinator/worker-connection.js";
import { FRAME_BYTES, GRACE_HEARTBEATS, WINDOW_BYTES } from "../../protocol/wire/channel.js";
import { MAX_SWEEP_FILE_LENGTH } from "../../protocol/api/inspection.js";
import { HEARTBEAT_INTERVAL_MS } from "../../protocol/wire/messages.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";
import {
  startTestCoordinator,
  runSweepToCompletion,
  startTestWorker,
  createSweep,
} from "../helpers/local-cluster.js";
import {
  readConnectionInfoSync,
  createBearerHeader,
  sendRawRequest,
  openTcpConnection,
  encodeFirstFrame,
  formatRequestHead,
  WEBSOCKET_UPGRADE_HEADERS,
} from "../helpers/http-client.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] }));
afterEach(() => void vi.useRealTimers());

const JSON_TYPE = { "content-type": "application/json" };
const CHUNKED = { ...JSON_TYPE, "transfer-encoding": "chunked" };
const encodeChunk = (text) => `${text.length.toString(16)}\r\n${text}\r\n`;
const repeatConcurrently = (count, make) => Promise.all(Array.from({ length: count }, make));

/** `vi.waitUntil` would advance the fake timers. */
async function waitForText(connection, text) {
  while (!connection.received.includes(text)) await once(connection.socket, "data");
}

describe("createHttpServer", () => {
  const LIMITS = { maxBodyBytes: 4 * MIN_PROGRESS_BYTES, maxInFlightBytes: 6 * MIN_PROGRESS_BYTES };

  async function start() {
    const { app, connections, listen } = createHttpServer(LIMITS);
    const served = { requests: 0, respond: undefined };
    const large = Buffer.alloc(32 * 1024 * 1024);
    app.get("/", async () => "here");
    app.post("/", async () => "taken");
    app.get("/large", async () => large);
    app.get("/stream", async () =>
      Readable.from(Array(512).fill(large.subarray(0, MIN_PROGRESS_BYTES))),
    );
    app.get(
      "/slow",
      () => (served.requests++, new Promise((resolve) => (served.respond = resolve))),
    );
    const origin = `http://127.0.0.1:${await listen("localhost", 0)}`;
    onTestFinished(() => (connections.closeAll(), app.close()));
    /** Resolves once the server has read what was sent before. */
    const settle = async () => {
      for (let trip = 0; trip < 2; trip++) await sendRawRequest(origin, "/");
    };
    const advanceSeconds = async (seconds) => {
      await settle();
      vi.advanceTimersByTime(1000 * seconds);
      await settle();
    };
    const countConnections = () =>
      new Promise((done) => app.server.getConnections((_, open) => done(open)));
    return Object.assign(served, { origin, settle, advanceSeconds, countConnections });
  }

  test.each([
    ["sends nothing", "", ""],
    ["never ends its headers", "GET / HTTP/1.1\r\nx: ", "a"],
    ["trickles a body", formatRequestHead("POST /", CHUNKED), encodeChunk(" ")],
    [
      "keeps sending an unread body",
      formatRequestHead("GET /", CHUNKED),
      encodeChunk("a".repeat(1e5)),
    ],
  ])("closes a connection that %s", async (_, initialData, laterData) => {
    const { origin, advanceSeconds } = await start();
    const connection = await openTcpConnection(origin, initialData);
    await advanceSeconds(IDLE_TIMEOUT_SECONDS - 1);
    expect(connection.socket.destroyed).toBe(false);
    connection.socket.write(laterData);
    await advanceSeconds(1);
    await connection.closed;
  });

  test("does not time out a progressing upload or a slow handler", async () => {
    const server = await start();
    const slow = await openTcpConnection(server.origin, formatRequestHead("GET /slow"));
    const upload = await openTcpConnection(server.origin, formatRequestHead("POST /", CHUNKED));
    for (let index = 0; index < 3; index++) {
      await server.advanceSeconds(IDLE_TIMEOUT_SECONDS - 1);
      upload.socket.write(encodeChunk(" ".repeat(MIN_PROGRESS_BYTES)));
    }
    upload.socket.write(encodeChunk("{}") + encodeChunk(""));
    server.respond("at last");
    await waitForText(upload, "taken");
    await waitForText(slow, "at last");
    await server.advanceSeconds(120);
    await Promise.all([upload.closed, slow.closed]);
  });

  test.each(["/large", "/stream"])("closes a connection that does not read %s", async (path) => {
    const { origin, advanceSeconds, countConnections } = await start();
    (await openTcpConnection(origin, formatRequestHead(`GET ${path}`))).socket.pause();
    await advanceSeconds(IDLE_TIMEOUT_SECONDS - 1);
    expect(await countConnections()).toBeGreaterThan(0);
    while ((await countConnections()) > 0) await advanceSeconds(3600);
  });

  test("does not time out a stream that is being read", async () => {
    const { origin } = await start();
    const { socket, closed } = await openTcpConnection(
      origin,
      formatRequestHead("GET /stream", { connection: "close" }),
    );
    let seconds = 0;
    socket.on("data", () => {
      for (; seconds < socket.bytesRead / 1e6; seconds++) vi.advanceTimersByTime(1000);
    });
    await closed;
    expect(socket.bytesRead).toBeGreaterThan(512 * MIN_PROGRESS_BYTES);
  });

  test("limits pipelined requests", async () => {
    const server = await start();
    const requests = formatRequestHead("GET /slow").repeat(1000);
    const { closed } = await openTcpConnection(server.origin, requests);
    await closed;
    expect(server.requests).toBeLessThan(10);
  });

  test.each([
    ["a declared size", { ...JSON_TYPE, "content-length": LIMITS.maxBodyBytes + 1 }, "", "413"],
    ["size", CHUNKED, encodeChunk(" ".repeat(LIMITS.maxBodyBytes + 1)), "413"],
    ["depth", CHUNKED, encodeChunk("[".repeat(MAX_JSON_DEPTH + 1)), "nested more than"],
    ["values", CHUNKED, encodeChunk(`[${"{},".repeat(10_000)}`), "holds more than"],
    ["headers", { x: "a".repeat(20_000) }, "", "431"],
  ])(
    "rejects an incomplete request over the limit on %s",
    async (_, headers, body, expectedText) => {
      const { origin } = await start();
      const connection = await openTcpConnection(
        origin,
        formatRequestHead("POST /", headers) + body,
      );
      await connection.closed;
      expect(connection.received).toContain(expectedText);
    },
  );

  test("limits the total size of in-flight bodies, and releases aborted ones", async () => {
    const { origin, settle } = await start();
    const body = `"${"a".repeat(LIMITS.maxBodyBytes - 2)}"`;
    const request = formatRequestHead("POST /", CHUNKED) + encodeChunk(body);
    const first = await openTcpConnection(origin, request);
    await settle();
    const second = await openTcpConnection(origin, request);
    await waitForText(second, "503");
    first.socket.destroy();
    await settle();
    expect((await sendRawRequest(origin, "/", { method: "POST", body })).text).toBe("taken");
  });

  test("brackets within strings add no depth, at any chunk boundary", async () => {
    const getDepth = (value) =>
      value && typeof value === "object"
        ? 1 + Math.max(0, ...Object.values(value).map(getDepth))
        : 0;
    const text = fc.string({ unit: fc.constantFrom(...'[]{}",\\é') });
    const value = fc.oneof(fc.jsonValue({ maxDepth: 3 }), fc.array(fc.dictionary(text, text)));
    const property = fc.property(value, fc.nat(), fc.nat(1), (inner, cut, excess) => {
      const around = MAX_JSON_DEPTH + excess - getDepth(inner);
      const bytes = Buffer.from("[".repeat(around) + JSON.stringify(inner));
      const validator = new JsonLimitValidator(Infinity);
      const splitIndex = cut % bytes.length;
      const read = () => (
        validator.scanChunk(bytes.subarray(0, splitIndex)),
        validator.scanChunk(bytes.subarray(splitIndex))
      );
      if (excess) expect(read).toThrow("nested");
      else read();
    });
    await fc.assert(property, { seed: 3, numRuns: 300 });
  });
});

describe("the workers' socket", () => {
  const encodeHello = (coordinator, token = readConnectionInfoSync(coordinator).workerToken) => {
    const about = { buildHash: "build", name: "stand-in", engine: "", numericClass: "" };
    return encodeFirstFrame(pack({ type: "hello", token, ...about }));
  };

  async function open({ origin }) {
    const socket = new WebSocket(`${origin}/socket`, { rejectUnauthorized: false });
    onTestFinished(() => socket.terminate());
    const closed = new Promise((resolve) => socket.on("close", resolve).on("error", () => {}));
    await once(socket, "open");
    return Object.assign(socket, { closed });
  }

  async function connectAdmittedWorker(
    coordinator,
    connectionInfo = readConnectionInfoSync(coordinator),
  ) {
    const socket = await open(connectionInfo);
    socket.send(encodeHello(coordinator, connectionInfo.workerToken));
    expect(String((await once(socket, "message"))[0])).toContain("welcome");
    return socket;
  }

  const nested = Buffer.alloc(4000, 0x91);
  const pong = pack({ type: "pong" });
  const oversizedArray = Buffer.concat([
    Buffer.of(0xdd, 0, 0x20, 0, 0),
    Buffer.alloc(0x200000, 0x80),
  ]);

  test("before the handshake, a timeout or anything but a valid hello closes it", async () => {
    const coordinator = await startTestCoordinator();
    const connectionInfo = readConnectionInfoSync(coordinator);
    const violations = [
      (socket) => socket.send(encodeFirstFrame(Buffer.of(1), { headerBytes: 4097 })),
      (socket) => socket.send(encodeFirstFrame(pong, { floatCount: 1 })),
      (socket) => socket.send(encodeFirstFrame(nested)),
      (socket) => socket.send(encodeFirstFrame(pong)),
      (socket) => socket.send(encodeHello(coordinator, connectionInfo.adminToken)),
      (socket) => socket.send(Buffer.alloc(MAX_PRE_AUTH_BYTES + 1), { fin: false }),
      (socket) =>
        repeatConcurrently(MAX_PRE_AUTH_BYTES / 100, () => socket.ping(Buffer.alloc(100))),
    ];
    for (const violation of violations) {
      const socket = await open(connectionInfo);
      violation(socket);
      await socket.closed;
    }
    const pipelinedUpgrade =
      formatRequestHead("GET /join") + formatRequestHead("GET /socket", WEBSOCKET_UPGRADE_HEADERS);
    const { closed } = await openTcpConnection(connectionInfo.origin, pipelinedUpgrade);
    await closed;

    const [silent, worker] = [await open(connectionInfo), await connectAdmittedWorker(coordinator)];
    vi.advanceTimersByTime(1000 * IDLE_TIMEOUT_SECONDS);
    await silent.closed;
    worker.ping();
    await once(worker, "pong");
    expect(coordinator.logLines).toEqual([expect.stringContaining("stand-in joined")]);
  });

  test.each([
    ["Max payload", [Buffer.alloc(FRAME_BYTES + 1)]],
    ["too large", [encodeFirstFrame(Buffer.of(1), { headerBytes: 2 ** 25 })]],
    ["too large", [encodeFirstFrame(pong, { floatCount: 2 ** 30 })]],
    ["nested too deeply", [encodeFirstFrame(nested)]],
    [
      "too many nodes",
      [encodeFirstFrame(Buffer.of(), { headerBytes: oversizedArray.length }), oversizedArray],
    ],
    [
      "invalid message: busyMs",
      [encodeFirstFrame(pack({ type: "computed", task: 1, busyMs: 1e308 }))],
    ],
    ["not plain", [encodeFirstFrame(pack({ type: "pong", at: new Date(0) }))]],
  ])("after the handshake, an invalid message closes it: %s (%#)", async (reason, parts) => {
    const coordinator = await startTestCoordinator();
    const socket = await connectAdmittedWorker(coordinator);
    socket.send(parts[0]);
    for (let splitIndex = 0; splitIndex < parts[1]?.length; splitIndex += FRAME_BYTES) {
      socket.send(parts[1].subarray(splitIndex, splitIndex + FRAME_BYTES));
    }
    await socket.closed;
    await coordinator.waitForStatus(({ workers }) => workers.length === 0);
    expect(coordinator.logLines.at(-1)).toContain(reason);
  });

  test.each([
    ["it has gone silent", false],
    ["its message does not end", true],
  ])("an admitted worker is dropped if %s", async (reason, trickles) => {
    const coordinator = await startTestCoordinator();
    const socket = await connectAdmittedWorker(coordinator);
    if (trickles) socket.send(encodeFirstFrame(Buffer.of(), { headerBytes: 1000 }));
    let heartbeatCount = 0;
    for (
      ;
      socket.readyState === WebSocket.OPEN && heartbeatCount < 2 * GRACE_HEARTBEATS;
      heartbeatCount++
    ) {
      if (trickles) socket.send(Buffer.of(0));
      socket.ping();
      await Promise.race([once(socket, "pong"), socket.closed]);
      vi.advanceTimersByTime(HEARTBEAT_INTERVAL_MS);
    }
    await coordinator.waitForStatus(({ workers }) => workers.length === 0);
    expect(heartbeatCount).toBeGreaterThan(GRACE_HEARTBEATS);
    expect(coordinator.logLines.at(-1)).toContain(reason);
  });

  test("a worker cannot grow the send buffer by acknowledging unread data", async () => {
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    onTestFinished(() => server.close());
    await once(server, "listening");
    const [[serverSocket], clientSocket] = await Promise.all([
      once(server, "connection"),
      open({ origin: `ws://127.0.0.1:${server.address().port}` }),
    ]);
    clientSocket.pause();
    const workerConnection = new WorkerConnection(serverSocket, {});
    workerConnection.channel.send({ type: "ping" }, [new Float32Array(2 * WINDOW_BYTES)]);
    // Each ack covers an eighth of the window, so 56 would release all 8 windows of the message.
    for (let ack = 0; ack < 56; ack++) clientSocket.send(Buffer.of());
    await once(serverSocket, "close");
    expect(workerConnection.channel.bytesSent).toBeLessThan(4 * WINDOW_BYTES);
  });

  test("the oldest idle connections are evicted, and workers can still connect", async () => {
    const coordinator = await startTestCoordinator();
    const connectionInfo = readConnectionInfoSync(coordinator);
    const before = await connectAdmittedWorker(coordinator);
    const oldest = await repeatConcurrently(50, () => openTcpConnection(connectionInfo.origin));
    await repeatConcurrently(MAX_PENDING_CONNECTIONS, () =>
      openTcpConnection(connectionInfo.origin),
    );
    await Promise.all(oldest.map(({ closed }) => closed));
    await connectAdmittedWorker(coordinator);
    before.ping();
    await once(before, "pong");
  });

  test("under TLS, 1,000 workers from one address join at once, and an incomplete handshake times out", async () => {
    const { cert, key } = await loadOrCreateCertificate(createTemporaryDirectory(), "127.0.0.1");
    const coordinator = await startTestCoordinator({
      tlsCert: createTemporaryFile("cert.pem", cert),
      tlsKey: createTemporaryFile("key.pem", key),
    });
    const connectionInfo = readConnectionInfoSync(coordinator);
    const silent = await openTcpConnection(connectionInfo.origin);
    await repeatConcurrently(1000, () => connectAdmittedWorker(coordinator, connectionInfo));
    vi.advanceTimersByTime(1000 * IDLE_TIMEOUT_SECONDS);
    await silent.closed;
    await coordinator.waitForStatus(({ workers }) => workers.length === 1000);
  });
});

test("unauthenticated bodies and oversized sweeps are rejected, and training still works", async () => {
  const coordinator = await startTestCoordinator();
  const { origin, adminToken } = readConnectionInfoSync(coordinator);
  const endless = await openTcpConnection(
    origin,
    formatRequestHead("POST /api/sweeps", CHUNKED) + encodeChunk("["),
  );
  await waitForText(endless, "401");
  vi.advanceTimersByTime(1000 * IDLE_TIMEOUT_SECONDS);
  await endless.closed;

  const options = { method: "POST", headers: createBearerHeader(adminToken) };
  const submit = (body) => sendRawRequest(origin, "/api/sweeps", { ...options, body });
  expect((await submit("[".repeat(1000))).text).toContain("nested more than");
  expect((await submit(createSweep({ runs: Array(500_000).fill(0) }))).status).toBe(400);
  const post = (text) => sendRawRequest(origin, "/api/sweep-files", { ...options, body: { text } });
  for (const level of ["[", "{a:", "- ", "? "]) {
    expect((await post(level.repeat(30_000))).text).toContain("nested more than");
  }
  const doubling = Array.from({ length: 40 }, (_, n) => `k${n + 1}: &k${n + 1} [*k${n}, *k${n}]`);
  expect((await post(["k0: &k0 [1]", ...doubling].join("\n"))).text).toContain("alias");
  expect((await post("#".repeat(MAX_SWEEP_FILE_LENGTH + 1))).text).toContain("of up to");
  await startTestWorker(coordinator);
  expect(await runSweepToCompletion(coordinator)).toHaveLength(1);
});
