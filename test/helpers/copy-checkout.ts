import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { ROOT } from "../../scripts/root.js";
import { createTemporaryDirectory } from "./temporary-files.js";

/** An unbuilt copy of the checkout, in a path with a space, and without optional packages. */
export function copyCheckout() {
  const clone = createTemporaryDirectory();
  const filter = (path) => !/^(\.git|dist|node_modules|runs|test)$/.test(relative(ROOT, path));
  cpSync(ROOT, clone, { recursive: true, filter });

  const { optionalDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  mkdirSync(join(clone, "node_modules"));
  for (const name of readdirSync(join(ROOT, "node_modules"))) {
    const [from, to] = [ROOT, clone].map((directory) => join(directory, "node_modules", name));
    if (name in optionalDependencies) continue;
    if (statSync(from).isFile()) cpSync(from, to);
    else symlinkSync(from, to, "junction");
  }

  return clone;
}
