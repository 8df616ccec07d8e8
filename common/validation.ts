import type { core } from "zod";

/**
 * Makes zod stop at the first invalid array element. By default it stores an issue for each, which
 * takes far more memory than the input. zod supports this option but omits it from its types.
 */
export const ABORT_EARLY = { abortEarly: true } as core.ParseContext<core.$ZodIssue>;
