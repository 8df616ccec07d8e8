/** Hash router. Routes have the form `#/VIEW/ID/TAB?QUERY`. */
import { useLayoutEffect, useReducer } from "preact/hooks";
import type { ClusterState } from "./cluster-state.js";

interface Route {
  view: string;
  id?: string;
  tab?: string;
  query: URLSearchParams;
}

export interface RouteProps {
  cluster: ClusterState;
  route: Route;
}

export function createHref(path: string, query?: Record<string, string>): string {
  return `#/${path}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

/** Rerenders the component whenever the URL fragment changes. */
export function useHash(): void {
  const [, rerender] = useReducer<number, unknown>((count) => count + 1, 0);
  useLayoutEffect(() => {
    addEventListener("hashchange", rerender);
    return () => removeEventListener("hashchange", rerender);
  }, []);
}

export function useRoute(): Route {
  useHash();
  const [, view = "sweeps", id, tab, query] =
    location.hash.match(/^#\/(\w+)(?:\/(\w+))?(?:\/(\w+))?(?:\?(.*))?$/) ?? [];
  return { view, id, tab, query: new URLSearchParams(query) };
}
