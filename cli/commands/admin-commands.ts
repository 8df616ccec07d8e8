/** The commands that make one call to a running coordinator's admin client. */
import { connectToCoordinator } from "../../coordinator/admin-client.js";
import { AUTH_ROLES, type AuthRole } from "../../storage/auth-tokens.js";
import { printStdout } from "../output/print.js";

type AdminFlags = { out: string };

export async function printDashboardLink(out: string): Promise<void> {
  printStdout((await connectToCoordinator(out)).dashboardLink);
}

export async function pauseSweeps(name: string | undefined, flags: AdminFlags): Promise<void> {
  const paused = await (await connectToCoordinator(flags.out)).pauseSweeps(name);
  if (paused.length === 0) printStdout("Nothing to pause.");
  else printStdout(`Paused ${paused.join(", ")}. \`setnet resume\` continues from here.`);
}

export async function resumeSweeps(name: string | undefined, flags: AdminFlags): Promise<void> {
  const resumed = await (await connectToCoordinator(flags.out)).resumeSweeps(name);
  if (resumed.length > 0) printStdout(`Resumed ${resumed.join(", ")}.`);
  else printStdout("Nothing is paused. A cancelled sweep resumes with `setnet resume NAME`.");
}

export async function cancelSweeps(name: string | undefined, flags: AdminFlags): Promise<void> {
  const cancelled = await (await connectToCoordinator(flags.out)).cancelSweeps(name);
  if (cancelled.length === 0) printStdout("Nothing to cancel.");
  else printStdout(`Cancelled ${cancelled.join(", ")}. \`setnet resume NAME\` resumes a sweep.`);
}

export async function deleteSweep(name: string, flags: AdminFlags): Promise<void> {
  const directory = await (await connectToCoordinator(flags.out)).deleteSweep(name);
  printStdout(`Deleted ${name}, and its directory ${directory}.`);
}

export async function rotateTokens(requested: AuthRole[], flags: AdminFlags): Promise<void> {
  const roles = AUTH_ROLES.filter((role) => requested.length === 0 || requested.includes(role));
  await (await connectToCoordinator(flags.out)).rotateTokens(roles);
  printStdout(`Rotated: ${roles.join(", ")}. The old tokens are revoked.`);
  if (roles.includes("worker")) {
    printStdout("Workers that joined by a link need the new one, which `setnet status` prints.");
  }
}
