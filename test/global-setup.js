// Tests that start real processes run dist/, so it must match the sources.
export { build as setup } from "../scripts/build.js";
