/** The HTTP API. Every route needs the admin token, and errors are `{"error": message}`. */
import type { FastifyInstance } from "fastify";
import * as z from "zod";
import type { Sweep } from "../../protocol/api/sweep.js";
import type { Coordinator } from "../coordinator-api.js";
import { AUTH_ROLES } from "../../storage/auth-tokens.js";
import { validateRequest } from "../../http/create-server.js";

/** A sweep embeds the contents of the user's data files. */
export const MAX_SWEEP_BYTES = 256 * 1024 * 1024;

const sweepSelectorSchema = z.strictObject({ name: z.string().optional() });
const rotateRequestSchema = z.strictObject({ roles: z.array(z.enum(AUTH_ROLES)).min(1) });

export function registerAdminRoutes(api: FastifyInstance, coordinator: Coordinator): void {
  api.get("/status", async () => coordinator.getStatus());
  api.post<{ Body: Sweep }>("/sweeps", { bodyLimit: MAX_SWEEP_BYTES }, async ({ body }) =>
    coordinator.submitSweep(body),
  );
  api.get<{ Params: { name: string } }>("/sweeps/:name/results", async ({ params }) =>
    coordinator.getResults(params.name),
  );
  for (const verb of ["cancel", "pause", "resume"] as const) {
    api.post(`/${verb}`, async ({ body }) => {
      const usage = `Send {"name": NAME}, or {} to ${verb} every sweep.`;
      return coordinator[`${verb}Sweeps`](validateRequest(sweepSelectorSchema, body, usage).name);
    });
  }
  api.post("/delete", async ({ body }) => {
    const { name } = validateRequest(sweepSelectorSchema.required(), body, 'Send {"name": NAME}.');
    return { folder: await coordinator.deleteSweep(name) };
  });
  // The response contains no token, so a holder of a leaked token does not learn the new one.
  api.post("/rotate", async ({ body }) => {
    const usage = `Send {"roles": ${JSON.stringify(AUTH_ROLES)}}, or some.`;
    const { roles } = validateRequest(rotateRequestSchema, body, usage);
    await coordinator.rotateTokens([...new Set(roles)]);
    return {};
  });
}
