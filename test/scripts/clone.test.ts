import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ROOT } from "../../scripts/root.js";
import { readResultsFile, spawnNode, TINY_MODEL_FLAGS } from "../helpers/cli.js";
import { copyCheckout } from "../helpers/copy-checkout.js";

const clone = copyCheckout();
const runInClone = (...args) => spawnNode(args, { cwd: clone, env: { SETNET_ENGINE: "" } }).ended;
const getStampPath = (directory) => join(directory, "dist/build.json");

beforeAll(async () => {
  const main = join(clone, "cli/main.ts");
  writeFileSync(main, readFileSync(main, "utf8").replaceAll("\n", "\r\n"));

  const builds = await Promise.all([1, 2, 3].map(() => runInClone("scripts/setup.js")));
  expect(builds.map(({ code, stderr }) => [code, stderr])).toEqual(Array(3).fill([0, ""]));
});

test("concurrent builds agree, and the hash ignores the path and line endings", () => {
  expect(readFileSync(getStampPath(clone), "utf8")).toBe(readFileSync(getStampPath(ROOT), "utf8"));
});

test.each(["setup", "build"])("%s tells an older Node which one it needs", async (script) => {
  const older = `Object.defineProperty(process.versions, "node", { value: "24.1.0" })`;
  const ended = await runInClone(
    "--import",
    `data:text/javascript,${older}`,
    `scripts/${script}.js`,
  );
  expect(ended).toMatchObject({
    code: 2,
    stderr: "setnet needs Node 26 or later, and this is Node 24.1.0.\n",
  });
});

test("the build holds no empty module", () => {
  const modules = readdirSync(join(clone, "dist"), { recursive: true }).filter((file) =>
    file.endsWith(".js"),
  );
  expect(modules.length).toBeGreaterThan(100);
  expect(modules.filter((file) => statSync(join(clone, "dist", file)).size === 0)).toEqual([]);
});

test("npm start trains on wasm without optional packages, then parses", async () => {
  const built = statSync(getStampPath(clone)).mtimeMs;
  const short = ["--labeled", "30", ...TINY_MODEL_FLAGS, "--set", "maxSteps=60", "--workers", "1"];
  const { code, stdout, stderr } = await runInClone("scripts/start.js", ...short);
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/Engine: wasm .*blas is unavailable/);
  expect(stdout).toMatch(/supervised +setnet[^]*cabins with a sauna\n/);
  expect(readResultsFile(join(clone, "runs/demo")).runs).toHaveLength(2);
  expect(statSync(getStampPath(clone)).mtimeMs).toBe(built);
});

test("an unavailable engine gets one message", async () => {
  const args = ["train", "demo", "--labeled", "40", "--engine", "blas", "--workers", "2"];
  const { code, stderr } = await runInClone("dist/cli/main.js", ...args);
  expect([code, stderr.match(/blas is unavailable/g).length]).toEqual([2, 1]);
});

test("a changed source gives another hash and no leftovers, though a dead build left its lock", async () => {
  const { child } = await runInClone("--version");
  writeFileSync(join(clone, "dist/build.lock"), String(child.pid));
  writeFileSync(join(clone, "cli/added.ts"), "export const added: number = 1;\n");
  writeFileSync(join(clone, "dist/cli/removed.js"), "");
  expect((await runInClone("scripts/build.js")).code).toBe(0);
  expect(existsSync(join(clone, "dist/cli/removed.js"))).toBe(false);
  expect(existsSync(join(clone, "dist/cli/added.js"))).toBe(true);
  expect(readFileSync(getStampPath(clone), "utf8")).not.toBe(
    readFileSync(getStampPath(ROOT), "utf8"),
  );
});
