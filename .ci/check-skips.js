/** Fails if vitest's JSON report has a skipped test, other than those that need a real GPU. */
import { readFileSync } from "node:fs";

const { testResults } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const skipped = testResults
  .flatMap((file) => file.assertionResults)
  .filter(({ status, fullName }) => status !== "passed" && !fullName.includes("real GPU"));

for (const { fullName } of skipped) console.error(`Skipped, though CI must run it: ${fullName}`);
process.exitCode = skipped.length > 0 ? 1 : 0;
