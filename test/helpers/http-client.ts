/** HTTP and TCP clients that send arbitrary headers or raw bytes to a server started by the test. */
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export const readConnectionInfoSync = ({ directory }) =>
  JSON.parse(readFileSync(join(directory, "coordinator.json"), "utf8"));

export const readAuthTokens = (coordinator) =>
  Object.entries(readConnectionInfoSync(coordinator)).flatMap(([key, value]) =>
    key.endsWith("Token") ? [value] : [],
  );

/** Reads every file under `directory` except coordinator.json, which stores the tokens. */
export const readAllFileContents = (directory) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name !== "coordinator.json")
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"));

export const createBearerHeader = (token) => ({ authorization: `Bearer ${token}` });

export const WEBSOCKET_UPGRADE_HEADERS = {
  connection: "upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": Buffer.alloc(16).toString("base64"),
};

/** Returns the result of `start`, extended with its Fastify `app` and the registered `routes`. */
export async function startWithRouteCapture(start) {
  const captured = { routes: [] };
  const watch = ({ fastify }) => {
    captured.app = fastify;
    fastify.addHook("onRoute", ({ method, url }) => {
      for (const methodName of [method].flat()) captured.routes.push({ method: methodName, url });
    });
  };
  subscribe("fastify.initialization", watch);
  try {
    return Object.assign(await start(), captured);
  } finally {
    unsubscribe("fastify.initialization", watch);
  }
}

/** `path` is sent without normalization. A successful WebSocket upgrade has status 101. */
export function sendRawRequest(
  origin,
  path,
  { method = "GET", headers = {}, body = undefined } = {},
) {
  const type = body === undefined ? {} : { "content-type": "application/json" };
  const clientRequest = request(origin, {
    path,
    method,
    headers: { ...type, ...headers },
    agent: false,
  });
  clientRequest.end(typeof body === "string" ? body : JSON.stringify(body));
  return new Promise((resolve, reject) => {
    clientRequest.on("error", reject);
    clientRequest.on(
      "upgrade",
      (_, socket) => (socket.destroy(), resolve({ status: 101, text: "" })),
    );
    clientRequest.on("response", async (response) =>
      resolve({ status: response.statusCode, text: await text(response) }),
    );
  });
}

/** Formats the request line and headers. */
export const formatRequestHead = (connection, headers = {}) =>
  [
    `${connection} HTTP/1.1`,
    ...Object.entries({ host: "localhost", ...headers }).map((header) => header.join(": ")),
    "\r\n",
  ].join("\r\n");

/**
 * Connects and sends `initialData`. `received` accumulates the response; `closed` resolves on close.
 */
export async function openTcpConnection(origin, initialData = "") {
  const socket = connect(Number(new URL(origin).port), "127.0.0.1");
  onTestFinished(() => void socket.destroy());
  const connection = {
    socket,
    received: "",
    closed: new Promise((resolve) => socket.on("close", resolve)),
  };
  socket.on("error", () => {}).on("data", (chunk) => (connection.received += chunk));
  await once(socket, "connect");
  socket.write(initialData);
  return connection;
}

/** Encodes a worker message's first frame. The declared sizes may exceed the actual contents. */
export function encodeFirstFrame(header, { headerBytes = header.length, floatCount = 0 } = {}) {
  return Buffer.concat([new Uint8Array(Uint32Array.of(headerBytes, floatCount).buffer), header]);
}
