/** Child process: selects an engine as a worker does, and serves calls until it is disconnected. */
import { createEngineApi } from "./engine-api.js";

const [selectEngineUrl, choice] = process.argv.slice(2);
const loading = import(selectEngineUrl)
  .then(({ selectEngine }) => selectEngine(choice))
  .then(({ engine, reason }) => createEngineApi(engine, reason));

process.on("message", async ([name, args]) => {
  try {
    process.send({ result: await (await loading)[name](...args) });
  } catch (error) {
    process.send({ error: error.message });
  }
});
await loading.catch(() => {});
