/** Tests of every inference interface. They are in one file so that they share one trained model. */
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { once } from "node:events";
import { extname, join } from "node:path";
import { text } from "node:stream/consumers";
import { parse as parseCsv } from "csv-parse/sync";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readTextPairs } from "../../datasets/formats/pair-file.js";
import { InputError, loadParser, serve } from "../../library/index.js";
import { FALLBACK_MIN_CONFIDENCE } from "../../parser/confidence.js";
import { mean } from "../../common/math.js";
import { ROOT } from "../../scripts/root.js";
import { occupyPort, runSetnet, spawnSetnet, waitUntil } from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";
import { createTab } from "../helpers/browser.js";
import { measureMemoryGrowthUnderFlood } from "../helpers/request-flood.js";
import { getExamplePath, trainOrdersModel } from "./orders-model.js";

const QUESTION = "Show late orders from Tin Whistle";
const FORM = 'list(and(status(late), customer("Tin Whistle")))';
const OFF_TOPIC = "who composed the goldberg variations";

let model, parser;
beforeAll(async () => {
  model = await trainOrdersModel();
  parser = await loadParser(model);
});

describe("the library", () => {
  test("parses one utterance or many, and lists the best forms", async () => {
    expect(await parser.parse(QUESTION)).toEqual({ form: FORM, confidence: expect.any(Number) });
    const [{ best }] = await parser.parse([QUESTION], { best: 3 });
    expect(best[0].form).toBe(FORM);
    expect(new Set(best.map(({ form }) => form)).size).toBe(3);
    expect(await parser.parse([])).toEqual([]);
  });

  test("gives a reason for each no-parse, at its index", async () => {
    const texts = [" ", "語".repeat(1001), "caf\uFFFD", QUESTION, OFF_TOPIC];
    const results = await parser.parse(texts, { minConfidence: 0.5 });
    expect(results.map(({ form, reason }) => form ?? reason)).toEqual([
      "empty",
      "too-long",
      "invalid-text",
      FORM,
      expect.stringMatching(/low-confidence|no-form/),
    ]);
  });

  test.each([
    [[QUESTION, { beam: 0 }], /beam.*1 to 32/],
    [[QUESTION, { minConfidence: 50 }], /minConfidence.*0 to 1/],
    [[QUESTION, { bean: 2 }], /bean.*Did you mean beam/],
    [[undefined], /utterances.*string/],
    [[[1]], /string/],
  ])("rejects the call %j", async (args, message) => {
    await expect(parser.parse(...args)).rejects.toThrow(InputError);
    await expect(parser.parse(...args)).rejects.toThrow(message);
  });

  test.each([
    ['list(and(customer("Tin Whistle"), status(late)))', undefined],
    ['list(and(status(late), customer("Tin")))', ["wrong value", ['"Tin"'], ['"Tin Whistle"']]],
    [FORM.replace("list", "count"), ["wrong predicate", ["count"], ["list"]]],
    [FORM.replace("status", "over(5), status"), ["missing predicate", ["over"], []]],
    ["list(status(late))", ["extra predicate", [], ["customer"]]],
    ['list(status(late), customer("Tin Whistle"))', ["structure", [], []]],
  ])("classifies the error against %s", async (form, expected) => {
    const { mistakes } = await parser.evaluate([{ utterance: QUESTION, form }]);
    const found = mistakes.map(({ kind, missing, extra }) => [kind, missing, extra]);
    expect(found[0]).toEqual(expected);
  });

  test("counts a no-parse against coverage, and not against precision", async () => {
    const pairs = [QUESTION, OFF_TOPIC].map((utterance) => ({ utterance, form: FORM }));
    expect(await parser.evaluate(pairs, { minConfidence: 0.5 })).toMatchObject({
      accuracy: { exact: 50, tree: 50 },
      coverage: 50,
      precision: 100,
      mistakes: [{ kind: "no parse", parsed: null }],
    });
    await expect(parser.evaluate([{ utterance: "a", form: "f(" }])).rejects.toThrow(/0.*balance/);
  });

  test.each([
    [[{ utterance: "a", form: 5 }], "Wrong pairs[0].form: give a string, or for JSON an object"],
    [[{ form: "f" }], "Wrong pairs[0].utterance: give a string."],
    [["a"], "Wrong pairs[0]: give an object with"],
    [[], "Wrong pairs: give at least one pair."],
  ])("rejects to evaluate %j", async (pairs, message) => {
    await expect(parser.evaluate(pairs)).rejects.toThrow(message);
  });

  test.each([[{ go: "up", by: [1.5] }], [["up"]]])("evaluates %j as its JSON", async (form) => {
    const [given, written] = [form, JSON.stringify(form)].map((form) => [
      { utterance: QUESTION, form },
    ]);
    expect(await parser.evaluate(given)).toEqual(await parser.evaluate(written));
  });
});

describe("the default threshold", () => {
  const REJECTED = { form: null, reason: "low-confidence" };
  const strictModel = createTemporaryDirectory();
  beforeAll(() => {
    cpSync(model, strictModel, { recursive: true });
    const file = JSON.parse(readFileSync(join(model, "model.json"), "utf8"));
    file.description.minConfidence = 1;
    writeFileSync(join(strictModel, "model.json"), JSON.stringify(file));
  });

  test("is a fixed low one for a model that stores none", async () => {
    const utterance = "show me pictures of puppies";
    expect(await parser.parse(utterance)).toMatchObject(REJECTED);
    expect((await parser.parse(utterance, { minConfidence: 0 })).form).not.toBeNull();
    expect(await parser.evaluate([{ utterance, form: FORM }])).toMatchObject({
      minConfidence: FALLBACK_MIN_CONFIDENCE,
      coverage: 0,
    });
  });

  test("applies to parse and eval unless --min-confidence is 0, and not to suggest", async () => {
    const pairsFile = createTemporaryFile("test.tsv", `${QUESTION}\t${FORM}`);
    const runJson = async (command, ...args) =>
      JSON.parse((await runSetnet([command, strictModel, ...args, "--json"])).stdout);
    expect(
      await Promise.all([
        runJson("parse", QUESTION),
        runJson("parse", QUESTION, "--min-confidence", "0"),
        runJson("eval", pairsFile),
        runJson("eval", pairsFile, "--min-confidence", "0"),
        runJson("suggest", createTemporaryFile("log.txt", QUESTION)),
      ]),
    ).toMatchObject([
      { ...REJECTED, confidence: expect.any(Number) },
      { form: FORM },
      { minConfidence: 1, accuracy: { tree: 0 } },
      { minConfidence: 0, accuracy: { tree: 100 } },
      { suggestions: [{ guess: FORM }] },
    ]);
  });

  test("applies to serve unless a request sets minConfidence", async () => {
    const { url, close } = await serve(strictModel, { port: 0 });
    const postParse = async (options) => {
      const body = JSON.stringify({ utterance: QUESTION, ...options });
      const headers = { "content-type": "application/json" };
      return (await fetch(`${url}/parse`, { method: "POST", headers, body })).json();
    };
    const results = await Promise.all([{}, { minConfidence: 0 }].map(postParse)).finally(close);
    expect(results).toMatchObject([REJECTED, { form: FORM }]);
  });
});

test("a narrow beam does not raise the mean confidence", async () => {
  const { pairs } = await readTextPairs(getExamplePath("orders/test.csv"));
  const utterances = pairs.map(({ text }) => text.utterance);
  const getMeanConfidence = async (beam) =>
    mean((await parser.parse(utterances, { beam })).map(({ confidence }) => confidence));
  const expected = await getMeanConfidence(undefined);
  for (const beam of [1, 2, 4]) {
    const actual = await getMeanConfidence(beam);
    expect(actual).toBeLessThanOrEqual(expected);
    expect(actual).toBeGreaterThan(expected - 0.08);
  }
});

describe("the command line", () => {
  const input = Buffer.concat([
    Buffer.from(`${QUESTION}\r\n\n${OFF_TOPIC}\n`),
    Buffer.from("café\n", "latin1"),
    Buffer.from(`${"b".repeat(300_000)}\nShow\u009b ${QUESTION.slice(5)}`),
  ]);

  test("parse leaves a line empty for each no-parse, and says why", async () => {
    const { code, stdout, stderr } = await runSetnet(["parse", model, "--min-confidence", ".5"], {
      input,
    });
    expect([code, stdout]).toEqual([0, `${FORM}\n\n\n\n\n${FORM}\n`]);
    expect(stderr).toMatch(/^Line 3 .*\nLine 4 .*UTF-8.*\nLine 5 .*limit.*\n$/);
  });

  test("parse --json gives an object a line, without control characters", async () => {
    const { stdout } = await runSetnet(["parse", model, "--json", "--beam", "8"], { input });
    expect(stdout).not.toMatch(/(?!\n)\p{Cc}/u);
    const lines = stdout.trim().split("\n").map(JSON.parse);
    expect(lines).toHaveLength(6);
    expect(lines[0]).toMatchObject({ utterance: QUESTION, form: FORM });
    expect(lines[0].best[0].form).toBe(FORM);
    expect(lines[0].best.length).toBeGreaterThan(1);
    expect(lines[4]).toMatchObject({ utterance: null, form: null, reason: "too-long" });
  });

  test("eval groups the mistakes, and escapes terminal control characters", async () => {
    const hostile = FORM.replace("Tin", "\u001b[2J\u009b\u202e");
    const rows = [FORM, hostile, "list(status(late))"].map((form) => `${QUESTION}\t${form}`);
    const file = createTemporaryFile("test.tsv", rows.join("\n"));
    const [plain, json] = await Promise.all(
      [[], ["--json"]].map((flags) => runSetnet(["eval", model, file, ...flags])),
    );
    expect(plain.stdout).toMatch(/^3 examples.*33\.3%[^]*wrong value: 1 of 1[^]*extra +customer/);
    expect(plain.stdout + json.stdout).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
    expect(JSON.parse(json.stdout).mistakes[0].expected).toBe(hostile);
  });

  test("suggest prefers new wording that is in-domain and frequent, once per template", async () => {
    const log = [
      ...[10, 20, 30].map((euros) => `Show late orders exceeding ${euros} euros`),
      ...Array(5).fill(OFF_TOPIC),
      "Show late orders",
    ];
    const file = createTemporaryFile("log.txt", log.join("\n"));
    const { suggestions } = JSON.parse(
      (await runSetnet(["suggest", model, file, "--json"])).stdout,
    );
    expect(suggestions).toHaveLength(3);
    expect(suggestions[0]).toMatchObject({ utterance: log[0], count: 3 });
    expect(suggestions[2].utterance).toBe(OFF_TOPIC);
  });

  test("suggest's sheet holds no formula, and reads back as pairs once it is filled in", async () => {
    const log = ['=HYPERLINK("x") late orders', "@open orders, today", "-5 orders for Zoë"];
    const file = createTemporaryFile("log.json", JSON.stringify(log));
    const { stdout } = await runSetnet(["suggest", model, file]);
    const cells = parseCsv(stdout, { bom: true }).flat();
    expect(cells.filter((cell) => /^[=+\-@]/.test(cell))).toEqual([]);
    const filled = createTemporaryFile(
      "new.csv",
      stdout.replace(/(?<=^"(?:[^"]|"")*",)""/gm, "f(a)"),
    );
    const { pairs } = await readTextPairs(filled);
    expect(pairs.map(({ text }) => [text.utterance, text.form]).sort()).toEqual(
      log.map((utterance) => [utterance, "f(a)"]).sort(),
    );
  });

  test("serve prints its address, answers, and ends cleanly when it is stopped", async () => {
    const serving = spawnSetnet(["serve", model, "--port", "0"]);
    const url = await waitUntil(() => serving.stdout.trim());
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect((await fetch(`${url}/health`)).status).toBe(200);
    serving.child.kill("SIGTERM");
    expect((await serving.ended).code).toBe(0);
  });

  test("serve bounds its memory under load, and logs no errors", async () => {
    const serving = spawnSetnet(["serve", model, "--port", "0"]);
    const url = await waitUntil(() => serving.stdout.trim());
    const paths = { page: "/health", form: "/parse" };
    expect(await measureMemoryGrowthUnderFlood(serving.child.pid, url, paths)).toBeLessThan(400);
    serving.child.kill("SIGTERM");
    expect(await serving.ended).toMatchObject({
      code: 0,
      stderr: expect.not.stringMatching("error"),
    });
  });

  test.each([
    [["parse", "--min-confidence", "80"], /0 to 1/],
    [["parse", "--beam", "0"], /1 to 32/],
    [["serve", "--allow-origin", "*"], /origin/],
    [["suggest", "none.txt"], /none\.txt/],
  ])("%j gets one message", async ([command, ...rest], message) => {
    const { code, stderr } = await runSetnet([command, model, ...rest]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^error: .*\n$/)]);
    expect(stderr).toMatch(message);
  });
});

describe("the service", () => {
  const PAGE = "https://app.example.org";
  let service;
  beforeAll(async () => {
    const admitted = { allowHost: ["parser.example.org"], allowOrigin: [PAGE] };
    service = await serve(model, { port: 0, minConfidence: 0.5, ...admitted });
  });
  afterAll(() => service.close());

  async function call(body, headers = {}, method = "POST", path = "/parse") {
    const options = { method, headers: { "content-type": "application/json", ...headers } };
    const sent = request(service.url + path, options);
    sent.end(typeof body === "string" ? body : JSON.stringify(body));
    const [response] = await once(sent, "response");
    const answer = JSON.parse((await text(response)) || "null");
    return { status: response.statusCode, headers: response.headers, answer };
  }
  const getHealth = async () => (await call(undefined, {}, "GET", "/health")).answer;

  test("accepts one utterance or a list, and options that override its defaults", async () => {
    expect((await call({ utterance: QUESTION })).answer.form).toBe(FORM);
    const { results } = (await call({ utterances: [OFF_TOPIC, "", QUESTION] })).answer;
    expect(results.map(({ form }) => form)).toEqual([null, null, FORM]);
    const strict = await call({ utterance: QUESTION, minConfidence: 1, best: 1 });
    expect(strict.answer).toMatchObject({ reason: "low-confidence", best: [{ form: FORM }] });
  });

  test("parses concurrent requests together, and gives each its own answer", async () => {
    const numbers = Array.from({ length: 40 }, (_, i) => 5001 + i);
    const round = () => Promise.all(numbers.map((n) => call({ utterance: `Cancel order ${n}` })));
    await round(); // Opens the connections, so that the next requests arrive at once.
    const before = await getHealth();
    const answers = await round();
    const after = await getHealth();
    expect(answers.map(({ answer }) => answer.form)).toEqual(numbers.map((n) => `cancel(${n})`));
    expect(after.utterances - before.utterances).toBe(40);
    expect(after.batches - before.batches).toBeLessThan(40);
  });

  const body = { utterance: QUESTION };
  test.each([
    ["broken JSON", "{", {}, 400, /JSON/],
    ["deep JSON", "[".repeat(100), {}, 400, /nested/],
    ["no utterance", {}, {}, 400, /utterance/],
    ["an unknown field", { text: "a" }, {}, 400, /text/],
    ["a wide beam", { ...body, beam: 99 }, {}, 400, /beam/],
    ["too many utterances", { utterances: Array(1001).fill("a") }, {}, 400, /limit is 1000/],
    ["a large body", "", { "content-length": "1000001" }, 413, /1 MB/],
    ["plain text", body, { "content-type": "text/plain" }, 415, /Content-Type/],
    ["a foreign Host", body, { host: "other.example.org" }, 403, /--allow-host/],
    ["a foreign Origin", body, { origin: "https://other.example.org" }, 403, /--allow-origin/],
  ])("rejects %s", async (_, sent, headers, status, message) => {
    const answer = { error: expect.stringMatching(message) };
    expect(await call(sent, headers)).toMatchObject({ status, answer });
  });

  test("accepts the hosts in allowHost and the origins in allowOrigin", async () => {
    expect((await call(body, { host: "parser.example.org" })).status).toBe(200);
    const headers = { "access-control-allow-origin": PAGE };
    expect(await call(body, { origin: PAGE })).toMatchObject({ status: 200, headers });
    const preflight = { origin: PAGE, "access-control-request-method": "POST" };
    expect(await call("", preflight, "OPTIONS")).toMatchObject({
      status: 204,
      headers: { ...headers, "access-control-allow-headers": "content-type" },
    });
  });

  test("reports a port that is in use", async () => {
    const { port, free } = await occupyPort();
    await expect(serve(model, { port: Number(port) }).finally(free)).rejects.toThrow(/in use/);
  });
});

describe("in Chromium", () => {
  const TYPES = { ".html": "text/html", ".js": "text/javascript" };
  const site = createTemporaryDirectory();
  let server, url;
  beforeAll(async () => {
    cpSync(getExamplePath("page.html"), join(site, "page.html"));
    cpSync(join(ROOT, "dist/library/browser.js"), join(site, "setnet.js"));
    for (const name of ["model", "damaged"]) cpSync(model, join(site, name), { recursive: true });
    cpSync(getExamplePath("page.html"), join(site, "damaged/weights.safetensors"));
    server = createServer((request, response) => {
      const path = join(site, new URL(request.url, url).pathname);
      try {
        const contents = readFileSync(path);
        response.setHeader("content-type", TYPES[extname(path)] ?? "text/plain").end(contents);
      } catch {
        response.writeHead(404).end();
      }
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    url = `http://127.0.0.1:${server.address().port}`;
  });
  afterAll(() => server.close());

  test("the example page parses with a plain module script", async () => {
    const { page, shows } = await createTab();
    await page.goto(`${url}/page.html`);
    await page.fill("#question", QUESTION);
    await shows("form", FORM);
    await page.fill("#question", "show me pictures of puppies");
    await shows("form", "No parse: low-confidence");
  });

  test("the package bundles by name, and an invalid model URL is reported", async () => {
    const contents = 'import { loadParser } from "setnet"; globalThis.loadParser = loadParser;';
    const stdin = { contents, resolveDir: ROOT };
    await build({ stdin, bundle: true, outfile: join(site, "app.js") });
    const { page } = await createTab();
    await page.goto(`${url}/page.html`);
    await page.addScriptTag({ url: "app.js" });
    const parseInPage = (modelUrl) =>
      page.evaluate(
        async ([modelUrl, question]) => (await globalThis.loadParser(modelUrl)).parse(question),
        [modelUrl, QUESTION],
      );
    const { confidence } = await parser.parse(QUESTION);
    expect(await parseInPage(`${url}/model/?v=2`)).toEqual({
      form: FORM,
      confidence: expect.closeTo(confidence, 3),
    });
    await expect(parseInPage("none")).rejects.toThrow(/Cannot load the model at none: .*404/);
    await expect(parseInPage("damaged")).rejects.toThrow(/Cannot load the model at damaged/);
  });
});
