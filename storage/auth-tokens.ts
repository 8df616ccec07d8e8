/** Auth token sources: a secret file, an environment variable, or random generation. */
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { InputError } from "../common/errors.js";

export const AUTH_ROLES = ["worker", "admin", "metrics"] as const;
export type AuthRole = (typeof AUTH_ROLES)[number];
export type AuthTokens = Record<`${AuthRole}Token`, string>;

/** These characters need no escaping in a URL, a header or a WebSocket subprotocol. */
export const TOKEN_PATTERN = /^[\w-]{16,256}$/;

export const getTokenVariableName = (role: AuthRole): string =>
  `SETNET_${role.toUpperCase()}_TOKEN`;

export const generateToken = (): string => randomBytes(24).toString("hex");

/** Undefined if neither variable of `role` is set. Errors omit the value, which may be a token. */
export async function readTokenFromEnvironment(role: AuthRole): Promise<string | undefined> {
  const variable = getTokenVariableName(role);
  const fileVariable = `${variable}_FILE`;
  const { [variable]: text, [fileVariable]: file } = process.env;
  if (text && file) throw new InputError(`Set ${variable} or ${fileVariable}, not both.`);
  if (text) return validateToken(text, variable);
  if (!file) return undefined;
  const contents = await readFile(file, "utf8").catch(({ code }: NodeJS.ErrnoException) => {
    throw new InputError(`The file that ${fileVariable} names cannot be read (${code}).`);
  });
  return validateToken(contents, `The file that ${fileVariable} names`);
}

function validateToken(text: string, source: string): string {
  const token = text.trim();
  if (TOKEN_PATTERN.test(token)) return token;
  throw new InputError(
    `${source} must hold 16 to 256 letters, digits, '_' or '-'. \`openssl rand -hex 24\` makes such a token.`,
  );
}
