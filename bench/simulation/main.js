/**
 * Runs seeded fault scenarios against the real scheduler, and stops at the first violated
 * invariant.
 *
 * Usage: npm run simulate -- [--seeds 10000] [--first 1]
 */
import { parseArgs } from "node:util";
import { runScenarios } from "./scenario.js";

const { values: flags } = parseArgs({
  options: { seeds: { type: "string", default: "10000" }, first: { type: "string", default: "1" } },
});

const totals = runScenarios(Number(flags.first), Number(flags.seeds));
console.log(`${flags.seeds} seeds passed, in ${process.uptime().toFixed(0)} s.`);
console.table(Object.fromEntries([...totals].sort()));
