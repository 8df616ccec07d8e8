import { createRequire } from "node:module";

/** Returns the hash of the sources that dist/ was built from. The handshake requires equal hashes. */
export function readBuildHash(): string {
  return (createRequire(import.meta.url)("#dist/build.json") as { hash: string }).hash;
}
