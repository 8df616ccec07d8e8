/** Exits with a clear message if Node is older than package.json's `engines.node`. */
import { readFileSync } from "node:fs";

const { engines } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
const minMajor = parseInt(engines.node.replace(">=", ""));
if (parseInt(process.versions.node) < minMajor) {
  console.error(
    `setnet needs Node ${minMajor} or later, and this is Node ${process.versions.node}.`,
  );
  process.exit(2);
}
