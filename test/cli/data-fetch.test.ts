import { once } from "node:events";
import { createReadStream, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runSetnet, TINY_MODEL_FLAGS } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const dataDir = process.env.SETNET_DATA_DIR;

async function startMirror(respond) {
  const server = createServer(respond).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { SETNET_MIRROR: `http://127.0.0.1:${server.address().port}` };
}
const serveData = ({ url }, response) => createReadStream(join(dataDir, url)).pipe(response);

test.skipIf(!dataDir)("data fetch fills a directory", async () => {
  const directory = join(createTemporaryDirectory(), "new");
  const env = await startMirror(serveData);
  const { code } = await runSetnet(["data", "fetch", "--data-dir", directory], { env });
  expect(code).toBe(0);
  for (const file of ["geo/train.txt", "jobs/test.txt", "atis/dev.txt"]) {
    expect(readFileSync(join(directory, file), "utf8")).toBe(
      readFileSync(join(dataDir, file), "utf8"),
    );
  }
});

test.skipIf(!dataDir)("train downloads to the cache, and shows the paper's figure", async () => {
  const home = createTemporaryDirectory();
  const cache = { HOME: home, XDG_CACHE_HOME: home, LOCALAPPDATA: home };
  const args = "train paper --labeled 30 --set maxSteps=20 --workers 1".split(" ");
  const env = { ...cache, ...(await startMirror(serveData)) };
  const { stdout } = await runSetnet([...args, ...TINY_MODEL_FLAGS], { env, cwd: home });
  expect(stdout).toMatch(/geo +30 +[\d.]+ +26\.0/);
});

test("a download that fails gets one message with a hint", async () => {
  const env = await startMirror((_, response) => response.end("a login page"));
  const args = ["data", "fetch", "--data-dir", createTemporaryDirectory()];
  const { code, stderr } = await runSetnet(args, { env });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^error: .*SHA-256.*--data-dir.*\n$/)]);
});
