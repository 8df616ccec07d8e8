/**
 * The coordinator's mirror of one worker's LRU cache. It determines what each task must carry and
 * what the worker must evict. The worker applies messages in order, so the mirror stays consistent.
 */
import type { Range } from "../../common/range.js";
import type { TaskSpec } from "../../protocol/wire/messages.js";
import {
  getOverlappingEpochs,
  getUpdatedRanges,
  type SchedulablePlan,
} from "../../training/plan-queries.js";
import type { ModelRole } from "../../training/run-plan.js";

export const MAX_CACHED_RUNS = 16;
export const MAX_CACHED_STATES = 4;
export const MAX_CACHED_FLOATS = 16 * 1024 * 1024;

/** Cached: nothing, the run definition, a state at most one step old, or the full committed state. */
export const CACHE_AFFINITY = { none: 0, definition: 1, recentState: 2, currentState: 3 } as const;

export interface CacheDelta {
  needsDefinition: boolean;
  needsLabels: boolean;
  /** The ranges of the committed state to send. */
  ranges: Range[];
}

export interface Eviction {
  run: number;
  scope: "state" | "run";
}

type StateScope = ModelRole | "all";

const SCOPE_BY_OPERATION = {
  train: "all",
  gradient: "student",
  verify: "student",
  label: "teacher",
} as const;

interface CacheEntry {
  stateSize: number;
  teacherVersion: number;
  /** The committed step at which each scope was last synchronized. Absent after the state is evicted. */
  stepsByScope?: Partial<Record<StateScope, number>>;
}

export class WorkerCacheMirror {
  /** From the least to the most recently used. */
  private readonly entries = new Map<number, CacheEntry>();

  /** How much of the run the worker has cached at `step`. */
  getCacheAffinity(run: number, step: number): number {
    const entry = this.entries.get(run);
    if (!entry?.stepsByScope) return entry ? CACHE_AFFINITY.definition : CACHE_AFFINITY.none;
    if (entry.stepsByScope.all === step) return CACHE_AFFINITY.currentState;
    return Math.max(...Object.values(entry.stepsByScope)) >= step - 1
      ? CACHE_AFFINITY.recentState
      : CACHE_AFFINITY.definition;
  }

  get runIds(): Iterable<number> {
    return this.entries.keys();
  }

  /** Records the assignment of `spec`, and returns what must be sent with it. */
  recordAssignment(run: number, plan: SchedulablePlan, spec: TaskSpec): CacheDelta {
    const cached = this.entries.get(run);
    const entry = cached ?? { stateSize: plan.stateSize, teacherVersion: 0 };
    this.entries.delete(run);
    this.entries.set(run, entry);

    const scope = getStateScope(spec);
    const ranges = getMissingRanges(plan, entry.stepsByScope ?? {}, scope, spec.step);
    // Training advances the worker's state, which is valid again only once its result is committed.
    entry.stepsByScope = scope === "all" ? {} : { ...entry.stepsByScope, [scope]: spec.step };

    const version = getRequiredTeacherVersion(plan, spec);
    const needsLabels = version > 0 && version !== entry.teacherVersion;
    if (needsLabels) entry.teacherVersion = version;
    return { needsDefinition: !cached, needsLabels, ranges };
  }

  /** Records that the worker's own state was committed at `step`. */
  recordCommit(run: number, step: number): void {
    const entry = this.entries.get(run);
    if (entry?.stepsByScope) entry.stepsByScope = { all: step, student: step };
  }

  /** Returns true if the run was cached. */
  removeRun(run: number): boolean {
    return this.entries.delete(run);
  }

  /** The most recently used run is never evicted, whatever its size. */
  evictExcessEntries(): Eviction[] {
    const evictions: Eviction[] = [];
    let stateCount = 0;
    let floatCount = 0;
    for (const [age, [run, entry]] of [...this.entries].reverse().entries()) {
      if (age >= MAX_CACHED_RUNS) {
        this.entries.delete(run);
        evictions.push({ run, scope: "run" });
      } else if (entry.stepsByScope) {
        floatCount += entry.stateSize;
        if (++stateCount > MAX_CACHED_STATES || (age > 0 && floatCount > MAX_CACHED_FLOATS)) {
          entry.stepsByScope = undefined;
          evictions.push({ run, scope: "state" });
        }
      }
    }
    return evictions;
  }
}

function getStateScope({ operation }: TaskSpec): StateScope {
  if (operation.kind === "parse") return operation.role;
  return SCOPE_BY_OPERATION[operation.kind];
}

function getMissingRanges(
  plan: SchedulablePlan,
  cachedSteps: Partial<Record<StateScope, number>>,
  scope: StateScope,
  step: number,
): Range[] {
  if (cachedSteps.all === step || cachedSteps[scope] === step) return [];
  if (scope === "all") return [{ start: 0, end: plan.stateSize }];
  if (scope === "student" && cachedSteps.student !== undefined) {
    return getUpdatedRanges(plan, { start: cachedSteps.student, end: step });
  }
  return plan.getStateRanges(scope);
}

/** The teacher version of the pseudo-labels that the task trains on, or 0. A lease never spans two. */
function getRequiredTeacherVersion(
  plan: SchedulablePlan,
  { operation, step, range }: TaskSpec,
): number {
  if (operation.kind === "gradient") return plan.getEpoch(step).teacherVersion;
  if (operation.kind !== "train") return 0;
  return Math.max(...getOverlappingEpochs(plan, range).map((epoch) => epoch.teacherVersion));
}
