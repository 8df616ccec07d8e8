export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Invalid arguments or input data. Reported without a stack trace. */
export class InputError extends Error {
  override name = "InputError";
}

/** A runtime failure that is neither invalid input nor a bug. Reported without a stack trace. */
export class OperationalError extends Error {
  override name = "OperationalError";
}

export function catchInputError<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
