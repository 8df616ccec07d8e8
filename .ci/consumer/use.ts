/** A user's program. It compiles against the installed declarations alone, and then runs. */
import { loadParser, serve, train } from "setnet";
import type { loadParser as loadInBrowser } from "setnet/browser";

const pairs = "node_modules/setnet/examples/orders/pairs.csv";
const set = { maxSteps: 100, hidden: 16 };
await train({ train: pairs, set, folds: 2, workers: 1, out: "trained" });

const parser: Awaited<ReturnType<typeof loadInBrowser>> = await loadParser("trained");
const utterance = "Show late orders";
// After 100 steps, every parse may be below the default confidence threshold.
const { form } = await parser.parse(utterance, { minConfidence: 0 });
// @ts-expect-error A form may be null. This compiles only if the declarations are missing.
form satisfies string;

const service = await serve("trained", { port: 0, minConfidence: 0 });
const response = await fetch(`${service.url}/parse`, {
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ utterance }),
});
const served = await response.json();
await service.close();
if (!form || served.form !== form) throw new Error(`Parsed ${form}, and served ${served.form}.`);
console.log(form);
