/**
 * Parses the lines of a file through the library, in calls of SIZE lines, and prints a line of JSON.
 *
 * Usage: node parse-with-library.js ENGINE MODEL LINES SIZE
 */
import { readFile } from "node:fs/promises";
import { loadParser } from "#dist/library/index.js";
import { measureCalls } from "./measure-calls.js";

const [engine, model, path, size] = process.argv.slice(2);
const parser = await loadParser(model, { engine });
const lines = (await readFile(path, "utf8")).split("\n");
const result = await measureCalls(lines, Number(size), (texts) => parser.parse(texts));
console.log(JSON.stringify({ ...result, kilobytes: process.resourceUsage().maxRSS }));
