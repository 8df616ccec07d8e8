/** Definitions that scripts/build-pages.js injects into the bundle. */
declare const BUILD_HASH: string;

declare module "*.wasm" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
