/** Installs dependencies and builds dist/, each only if needed. */
import { build } from "./build.js";
import { install } from "./install.js";

await install();
await build();
