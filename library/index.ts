export { InputError } from "../common/errors.js";
export { loadParser, type LoadOptions } from "../inference/load-model.js";
export { loadSweep } from "./load-sweep.js";
export type * from "../inference/public-types.js";
export { serve, type ServeOptions, type Service } from "../inference/serving/server.js";
export { readTables, type Tables } from "../report/tables/read-tables.js";
export { train, type OwnTraining, type TrainOptions, type TrainOutcome } from "./train.js";
