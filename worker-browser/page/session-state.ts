/** The counters and controls that survive a reload. Other builds read the same stored keys. */

const STORAGE_KEY = "setnet-tab-1";

export interface SessionState {
  tasks: number;
  examples: number;
  busySeconds: number;
  effortPercent: number;
  /** Persisted so that the browser's reload of a discarded tab does not undo Stop. */
  stopped: boolean;
}

const INITIAL_STATE: SessionState = {
  tasks: 0,
  examples: 0,
  busySeconds: 0,
  effortPercent: 100,
  stopped: false,
};

// sessionStorage throws if the browser blocks site data. Persistence is optional.
export function loadState(): SessionState {
  try {
    return { ...INITIAL_STATE, ...JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}") };
  } catch {
    return { ...INITIAL_STATE };
  }
}

export function saveState(state: SessionState): void {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    // Storage is blocked: see loadState.
  }
}
