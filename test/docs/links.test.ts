import { existsSync, globSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/root.js";

const PAGES = globSync(["*.md", "{docs,examples}/*.md"], { cwd: ROOT });
/** Generated directories, whose contents the docs also mention. */
const GENERATED_DIRECTORIES = new Set(["dist", "node_modules", "runs"]);
/** Output files of `setnet report`, which share a prefix with the source directory `report/`. */
const REPORT_OUTPUT = /^report\/[\w-]+\.(csv|md|svg|tex)$/;

/** The page's text without its fenced code blocks. */
function readProse(page) {
  return readFileSync(join(ROOT, page), "utf8").replace(/^```[^]*?^```$/gm, "");
}

/** The anchors that GitHub generates for the page's headings. */
function listAnchors(page) {
  return [...readProse(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

function isValidLink(page, link) {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(ROOT, target)) && (!anchor || listAnchors(target).includes(anchor));
}

test("every relative link and anchor exists", () => {
  const links = PAGES.flatMap((page) =>
    [...readProse(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => [page, link]),
  );
  expect(links).not.toEqual([]);
  expect(links.filter(([page, link]) => !isValidLink(page, link))).toEqual([]);
});

test("every source path in inline code exists", () => {
  const sourceDirectories = new Set(readdirSync(ROOT)).difference(GENERATED_DIRECTORIES);
  const paths = PAGES.flatMap((page) =>
    [...readProse(page).matchAll(/(?<=[` ])([\w.-]+)\/[\w./@-]*(?=`)/g)]
      .filter(([path, directory]) => sourceDirectories.has(directory) && !REPORT_OUTPUT.test(path))
      .map(([path]) => [page, path]),
  );
  expect(paths).not.toEqual([]);
  expect(paths.filter(([, path]) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test("every page that a deployment file cites exists", () => {
  const citedPages = readdirSync(join(ROOT, "deploy"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"))
    .flatMap((text) => text.match(/docs\/[\w-]+\.md/g) ?? []);
  expect(citedPages).not.toEqual([]);
  expect(citedPages.filter((page) => !existsSync(join(ROOT, page)))).toEqual([]);
});

test("the README links to every page", () => {
  const readme = readProse("README.md");
  const pages = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
  expect(pages.filter((name) => !readme.includes(`(docs/${name})`))).toEqual([]);
});
