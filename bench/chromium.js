import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Path of the Chromium executable, or undefined if none is installed. */
export const chromiumPath =
  process.env.SETNET_CHROMIUM ??
  ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => process.env.PATH.split(delimiter).map((directory) => join(directory, name)))
    .find(existsSync);
