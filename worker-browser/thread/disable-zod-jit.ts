/** Import before any schema: zod's JIT uses `eval`, which violates the page's CSP. */
import { config } from "zod";

config({ jitless: true });
