import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { ensureDownloaded } from "../../../datasets/benchmarks/download.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";

const TEXT = "a\t( b )\n";
let requests, directory;
const server = createServer((request, response) => {
  requests.push(request.url);
  if (request.url.startsWith("/good")) response.end(TEXT);
  else if (request.url === "/changed") response.end("a\t( c )\n");
  else if (request.url === "/endless") response.write("x".repeat(1000));
  else if (request.url === "/stalled") response.write("a");
  else response.writeHead(404).end();
}).listen(0, "127.0.0.1");
await once(server, "listening");
const origin = `http://127.0.0.1:${server.address().port}`;
beforeEach(() => {
  requests = [];
  directory = createTemporaryDirectory();
});
afterAll(() => server.close().closeAllConnections());

const createPinnedFile = (...paths) => ({
  file: "toy/train.txt",
  sha256: createHash("sha256").update(TEXT).digest("hex"),
  bytes: TEXT.length,
  urls: paths.map((path) => `${origin}/${path}`),
});

const download = (paths, options = {}) =>
  ensureDownloaded(createPinnedFile(...paths), directory, options);

test("tries each URL until one has the pinned hash, and downloads only once", async () => {
  await download(["gone", "changed", "endless", "good", "unused"]);
  await download(["good"]);
  expect(requests).toEqual(["/gone", "/changed", "/endless", "/good"]);
  expect(readFileSync(join(directory, "toy/train.txt"), "utf8")).toBe(TEXT);
});

test("a failure reports its causes and a hint, and writes nothing", async () => {
  await expect(download(["gone", "changed"])).rejects.toThrow(
    /toy\/train\.txt \(HTTP 404; its SHA-256.*setnet data fetch/,
  );
  await expect(download(["stalled"], { timeoutMs: 50 })).rejects.toThrow(/timeout/);
  expect(readdirSync(directory)).toEqual([]);
});

test("a corrupt file is backed up and downloaded again, from the mirror if set", async () => {
  const path = join(directory, "toy/train.txt");
  await download(["good"]);
  writeFileSync(path, "damaged");
  await download(["gone"], { mirror: `${origin}/good/` });
  expect(requests).toEqual(["/good", "/good/toy/train.txt"]);
  expect(readFileSync(path, "utf8")).toBe(TEXT);
  expect(readFileSync(`${path}.replaced`, "utf8")).toBe("damaged");
});

test("a file can be pinned by its git blob hash", async () => {
  const { file, urls } = createPinnedFile("changed", "good");
  const gitBlobSha1 = execFileSync("git", ["hash-object", "--stdin"], { input: TEXT })
    .toString()
    .trim();
  await ensureDownloaded({ file, urls, bytes: 1000, gitBlobSha1 }, directory, {});
  expect(requests).toEqual(["/changed", "/good"]);
  expect(readFileSync(join(directory, "toy/train.txt"), "utf8")).toBe(TEXT);
});
