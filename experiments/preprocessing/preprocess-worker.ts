/** Entry point of the preprocessing thread. */
import { serveOperations } from "../../common/node/thread-rpc.js";
import { PREPROCESS_OPERATIONS } from "./operations.js";

serveOperations(PREPROCESS_OPERATIONS);
