/** Client for the coordinator's HTTP API, with query and mutation hooks. */
import { useEffect, useState } from "preact/hooks";
import { getErrorMessage } from "../../common/errors.js";
import { getStoredToken } from "./auth-token.js";

export class UnauthorizedError extends Error {}

/** Sends a POST if `body` is given, else a GET. Its error messages can be shown to the user. */
export async function fetchApi(path: string, body?: unknown): Promise<Response> {
  const response = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${getStoredToken()}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The coordinator does not answer.");
  });
  if (response.ok) return response;
  // A proxy's error response may not be JSON.
  const { error = `HTTP status ${response.status}.` } = await response.json().catch(() => ({}));
  throw response.status === 401 ? new UnauthorizedError(error) : new Error(error);
}

export async function fetchJson<Reply>(path: string, body?: unknown): Promise<Reply> {
  return (await fetchApi(path, body)).json();
}

interface QueryState<Reply> {
  /** The latest response. It is kept while the next request is pending. */
  value?: Reply;
  error?: string;
  isPending: boolean;
}

/** Refetches whenever one of `dependencies` changes, and discards stale responses. */
export function useQuery<Reply>(
  fetchValue: () => Promise<Reply>,
  dependencies: unknown[],
): QueryState<Reply> {
  const [state, setState] = useState<QueryState<Reply>>({ isPending: true });
  useEffect(() => {
    let isLatest = true;
    setState((previous) => ({ ...previous, isPending: true }));
    fetchValue().then(
      (value) => isLatest && setState({ value, isPending: false }),
      (error) =>
        isLatest &&
        setState(({ value }) => ({ value, error: getErrorMessage(error), isPending: false })),
    );
    return () => void (isLatest = false);
  }, dependencies);
  return state;
}

interface Mutation {
  /** Does nothing while the previous call is pending. */
  mutate(action: () => Promise<unknown>): Promise<void>;
  error?: string;
  isPending: boolean;
}

export function useMutation(): Mutation {
  const [state, setState] = useState<Omit<Mutation, "mutate">>({ isPending: false });
  return {
    ...state,
    async mutate(action) {
      if (state.isPending) return;
      setState({ isPending: true });
      const error = await action().then(() => undefined, getErrorMessage);
      setState({ error, isPending: false });
    },
  };
}
