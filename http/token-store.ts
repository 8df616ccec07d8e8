/** Current auth tokens. A rotated token is written to coordinator.json before it takes effect. */
import pLimit from "p-limit";
import { InputError } from "../common/errors.js";
import {
  type AuthRole,
  type AuthTokens,
  AUTH_ROLES,
  generateToken,
  getTokenVariableName,
  readTokenFromEnvironment,
} from "../storage/auth-tokens.js";
import {
  type ConnectionInfo,
  readConnectionInfo,
  type ServerAddresses,
  writeConnectionInfo,
} from "../storage/coordinator-file.js";

export class TokenStore {
  private readonly writeMutex = pLimit(1);

  /** `addresses` are those of the previous start, if any, until `publishAddresses` is called. */
  private constructor(
    private readonly directory: string,
    public tokens: AuthTokens,
    public addresses?: ServerAddresses,
  ) {}

  /** A token from the environment overrides the stored one. */
  static async open(directory: string): Promise<TokenStore> {
    const stored = await readConnectionInfo(directory);
    const tokens = {} as AuthTokens;
    for (const role of AUTH_ROLES) {
      tokens[`${role}Token`] =
        (await readTokenFromEnvironment(role)) ?? stored?.[`${role}Token`] ?? generateToken();
    }
    return new TokenStore(directory, validateDistinctTokens(tokens), stored);
  }

  get connectionInfo(): ConnectionInfo {
    return { ...this.addresses!, ...this.tokens };
  }

  publishAddresses(addresses: ServerAddresses): Promise<void> {
    this.addresses = addresses;
    return this.writeMutex(() => writeConnectionInfo(this.directory, this.connectionInfo));
  }

  /** Atomic: rotates the tokens of all `roles`, or of none. */
  rotateTokens(roles: readonly AuthRole[]): Promise<void> {
    return this.writeMutex(async () => {
      const tokens = { ...this.tokens };
      for (const role of roles) {
        tokens[`${role}Token`] = (await readTokenFromEnvironment(role)) ?? generateToken();
        if (tokens[`${role}Token`] !== this.tokens[`${role}Token`]) continue;
        const variable = getTokenVariableName(role);
        throw new InputError(
          `The ${role} token is supplied, and has not changed. Put a new one in the file of ${variable}_FILE first, or restart with another ${variable}.`,
        );
      }
      validateDistinctTokens(tokens);
      await writeConnectionInfo(this.directory, { ...this.connectionInfo, ...tokens });
      this.tokens = tokens;
    });
  }
}

function validateDistinctTokens(tokens: AuthTokens): AuthTokens {
  if (new Set(Object.values(tokens)).size === AUTH_ROLES.length) return tokens;
  throw new InputError("The worker, admin and metrics tokens must all differ.");
}
