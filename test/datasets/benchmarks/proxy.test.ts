import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";
import { ensureDownloaded } from "../../../datasets/benchmarks/download.js";
import { runSetnet, spawnSetnet, waitForStatus } from "../../helpers/cli.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";

const TEXT = "a\t( b )\n";
const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

async function listenOnLoopback(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

let proxied = [];
const origin = await listenOnLoopback(createServer((_, response) => response.end(TEXT)));
const proxyServer = createServer((request, response) => {
  proxied.push(`GET ${request.url}`);
  get(`http://${origin}/`, (upstream) => upstream.pipe(response));
}).on("connect", (request, socket) => {
  proxied.push(`CONNECT ${request.url}`);
  socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
});
const proxyUrl = `http://${await listenOnLoopback(proxyServer)}`;

beforeEach(() => {
  proxied = [];
  for (const name of PROXY_VARIABLES) {
    for (const variant of [name, name.toLowerCase()]) vi.stubEnv(variant, undefined);
  }
});
afterEach(() => vi.unstubAllEnvs());

function downloadFile(url) {
  const sha256 = createHash("sha256").update(TEXT).digest("hex");
  const source = { file: "train.txt", sha256, bytes: TEXT.length, urls: [url] };
  return ensureDownloaded(source, createTemporaryDirectory(), {});
}

test("a download goes through HTTP_PROXY, unless NO_PROXY names its host", async () => {
  vi.stubEnv("HTTP_PROXY", proxyUrl);
  await downloadFile(`http://${origin}/first`);
  vi.stubEnv("NO_PROXY", "127.0.0.1");
  await downloadFile(`http://${origin}/second`);
  expect(proxied).toEqual([`GET http://${origin}/first`]);
});

test("an https download requests a tunnel from HTTPS_PROXY, and reports a 403", async () => {
  vi.stubEnv("HTTPS_PROXY", proxyUrl);
  await expect(downloadFile(`https://${origin}/first`)).rejects.toThrow(/403.*HTTPS_PROXY/);
  expect(proxied).toEqual([`CONNECT ${origin}`]);
});

test("no token goes through a proxy, even with Node's own proxy support on", async () => {
  const out = createTemporaryDirectory();
  const env = {
    ...{ http_proxy: proxyUrl, https_proxy: proxyUrl, no_proxy: "", NO_PROXY: "" },
    ...{ NODE_USE_ENV_PROXY: "1", SETNET_OUT: out },
  };
  const processes = [spawnSetnet(["coordinator"], { env }), spawnSetnet(["worker"], { env })];
  await waitForStatus(out, ({ workers }) => workers.length === 1);
  expect((await runSetnet(["status"], { env })).stdout).toContain("Coordinator: process");
  for (const { child } of processes) child.kill();
  await Promise.all(processes.map(({ ended }) => ended));
  expect(proxied).toEqual([]);
});
