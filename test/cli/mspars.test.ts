import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../../scripts/root.js";
import {
  formatRecords,
  generateLiteralEntityPairs,
} from "../datasets/benchmarks/mspars-fixture.js";
import { readResultsFile, runSetnet } from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

const SETTINGS =
  "embedding=32 hidden=64 layers=1 heads=2 batchTokens=300 steps=500 rate=0.01 copy=true";
const CODES = "#version: 0.2\nb a\nk e\nl o\nm i\nn u\nr a\ns o\nt i\nv u\nz e\nh o\nw ho</w>\n";

/** `NODE_OPTIONS` that pin the given files in place of the published ones, which no test can download. */
function pinSources(paths: Record<string, string>): string {
  const sourcesUrl = pathToFileURL(join(ROOT, "dist/datasets/benchmarks/mspars.js"));
  const assignments = Object.entries(paths).map(([split, path]) => {
    const hash = createHash("sha256").update(readFileSync(path)).digest("hex");
    return `MSPARS_FILES.${split}.sha256 = "${hash}";`;
  });
  const script = [`import { MSPARS_FILES } from "${sourcesUrl}";`, ...assignments].join("\n");
  return `--import=${pathToFileURL(createTemporaryFile("pin.mjs", script))}`;
}

test("the paper's preset trains with given codes, and its model parses, scores and exports them", async () => {
  const directory = createTemporaryDirectory();
  const [out, codes, formless] = ["out", "codes.txt", "formless"].map((name) =>
    join(directory, name),
  );
  const [train, dev] = ["train", "dev"].map((split) => join(directory, `mspars/MSParS.${split}`));
  const devPairs = generateLiteralEntityPairs(20, 2);
  mkdirSync(join(directory, "mspars"));
  writeFileSync(train, formatRecords(generateLiteralEntityPairs(200)));
  writeFileSync(dev, formatRecords(devPairs));
  writeFileSync(
    formless,
    formatRecords(devPairs).replace(/(?<=^<(logical|param|question type).*>).*/gm, ""),
  );
  writeFileSync(codes, CODES);
  const flags = ["--data-dir", directory, "--out", out, "--workers", "1", "--codes", codes];
  const trained = await runSetnet(
    ["train", "mspars", ...flags, ...SETTINGS.split(" ").flatMap((set) => ["--set", set])],
    { env: { NODE_OPTIONS: pinSources({ train, dev }) } },
  );
  expect(trained.code, trained.stderr).toBe(0);

  const [{ accuracy, accuracyByType, errorKinds }] = readResultsFile(out).runs;
  // No entity of these questions occurs in training.
  expect(accuracy.exact).toBeGreaterThan(50);
  expect(accuracyByType.map(({ type }) => type)).toEqual(["single-relation", "aggregation"]);
  const errors = Object.values<number>(errorKinds).reduce((a, b) => a + b);
  expect(errors).toBe(Math.round(20 - accuracy.exact / 5));

  const [scored, parsed, exported, tables] = await Promise.all([
    runSetnet(["eval", out, dev, "--json"]),
    runSetnet(["parse", out, "--records", formless]),
    runSetnet(["codes", out]),
    runSetnet(["tables", out]),
  ]);
  expect(JSON.parse(scored.stdout)).toMatchObject({ accuracy, accuracyByType });
  const lines = parsed.stdout.split("\n");
  const correct = devPairs.filter(
    ({ form }, index) =>
      lines[5 * index + 1] === `<logical form id=${index + 1}>\t${form.join(" ")}`,
  );
  expect(correct).toHaveLength(20 - errors);
  expect(exported.stdout).toBe(CODES);
  expect(tables.stdout).toMatch(/entity not recognized[^]*aggregation/);
});

test("the paper's preset downloads its training pairs, and refuses any but the published ones", async () => {
  const requestedUrls = [];
  const server = createServer(({ url }, response) => {
    requestedUrls.push(url);
    response.end(formatRecords(generateLiteralEntityPairs(5)));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const home = createTemporaryDirectory();
  const cache = { HOME: home, XDG_CACHE_HOME: home, LOCALAPPDATA: home };
  const env = { ...cache, SETNET_MIRROR: `http://127.0.0.1:${server.address().port}` };
  const { code, stderr } = await runSetnet(["train", "mspars", "--workers", "0"], {
    env,
    cwd: home,
  });
  expect([code, requestedUrls]).toEqual([2, ["/mspars/MSParS.train"]]);
  expect(stderr).toMatch(/MSParS\.train \(its SHA-1 is not the pinned one\)/);
});
