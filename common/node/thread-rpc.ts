/**
 * Serial, abortable RPC to one lazily started worker thread. It is not built on a thread pool library,
 * since those support neither per-thread argument caching nor a busy thread that is unreferenced.
 */
import { once } from "node:events";
import { createRequire } from "node:module";
import { parentPort, Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { InputError } from "../errors.js";

type OperationTable = Record<string, (...args: never[]) => unknown>;

/** With a `cacheId`, `first` is sent only once, and the thread keeps it until `releasedId` names it. */
type ThreadRequest =
  { name: string; cacheId?: number; first?: unknown; rest: unknown[] } | { releasedId: number };

/** A structured clone drops an error's class, so `isInputError` carries it. */
type ThreadResponse = { value: unknown } | { error: Error; isInputError: boolean };

interface ThreadOptions {
  /** The thread is terminated after this long without a call, which frees all of its memory. */
  idleTimeoutMs: number;
  /** Whether the process may exit during a call. */
  unref?: boolean;
  /** Selects first arguments to cache in the thread for as long as the caller retains them. */
  isCacheable?(value: unknown): value is object;
}

interface CallOptions {
  /** Rejects the call with `signal.reason` immediately, and terminates it if it is running. */
  signal?: AbortSignal;
  transfer?: ArrayBuffer[];
}

export class ThreadClient<Operations extends OperationTable> {
  private readonly mutex = pLimit(1);
  private readonly finalizer = new FinalizationRegistry<number>((releasedId) =>
    this.worker?.postMessage({ releasedId } satisfies ThreadRequest),
  );
  private cacheIds = new WeakMap<object, number>();
  private nextCacheId = 0;
  private worker?: Worker;
  private idleTimer?: NodeJS.Timeout;

  /** `script` is the `#dist/` specifier of a module that calls `serveOperations`. */
  constructor(
    private readonly script: string,
    private readonly options: ThreadOptions,
  ) {}

  /** The number of running and queued calls. */
  get callCount(): number {
    return this.mutex.activeCount + this.mutex.pendingCount;
  }

  call<Name extends keyof Operations & string>(
    name: Name,
    args: Parameters<Operations[Name]>,
    { signal, transfer }: CallOptions = {},
  ): Promise<Awaited<ReturnType<Operations[Name]>>> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const rejectOnAbort = (): void => reject(signal?.reason);
      signal?.addEventListener("abort", rejectOnAbort);
      this.mutex(() => this.sendRequest(name, args, { signal, transfer }))
        .finally(() => signal?.removeEventListener("abort", rejectOnAbort))
        .then(resolve as (value: unknown) => void, reject);
    });
  }

  /** Terminates the thread after the queued calls have finished. */
  close(): Promise<void> {
    return this.mutex(() => this.terminate());
  }

  private async sendRequest(
    name: string,
    [first, ...rest]: unknown[],
    { signal, transfer }: CallOptions,
  ): Promise<unknown> {
    signal?.throwIfAborted();
    clearTimeout(this.idleTimer);
    const { idleTimeoutMs, unref } = this.options;
    const worker = (this.worker ??= new Worker(
      createRequire(import.meta.url).resolve(this.script),
      { execArgv: [] },
    ));
    let response: ThreadResponse;
    try {
      const request: ThreadRequest = { name, rest, ...this.encodeFirstArgument(first) };
      worker.postMessage(request, transfer);
      const reply = once(worker, "message", { signal });
      // After `once`, since adding a listener references the thread.
      if (unref) worker.unref();
      else worker.ref();
      [response] = await reply;
      if ("error" in response && !response.isInputError) throw response.error;
    } catch (error) {
      // The call was aborted or crashed, so the next one starts a new thread.
      void this.terminate();
      throw error;
    }
    worker.unref();
    if (idleTimeoutMs === 0) void this.terminate();
    else this.idleTimer = setTimeout(() => this.terminate(), idleTimeoutMs).unref();
    if ("error" in response) throw new InputError(response.error.message);
    return response.value;
  }

  private encodeFirstArgument(first: unknown): { cacheId?: number; first?: unknown } {
    if (!this.options.isCacheable?.(first)) return { first };
    if (this.cacheIds.has(first)) return { cacheId: this.cacheIds.get(first) };
    const cacheId = this.nextCacheId++;
    this.cacheIds.set(first, cacheId);
    this.finalizer.register(first, cacheId);
    return { cacheId, first };
  }

  private async terminate(): Promise<void> {
    const { worker } = this;
    clearTimeout(this.idleTimer);
    this.worker = undefined;
    this.cacheIds = new WeakMap();
    await worker?.terminate();
  }
}

/** Call in the worker thread, to serve the calls of its `ThreadClient`. */
export function serveOperations(operations: OperationTable): void {
  const cache = new Map<number, unknown>();
  parentPort!.on("message", async (request: ThreadRequest) => {
    if ("releasedId" in request) return void cache.delete(request.releasedId);
    const { name, cacheId, first, rest } = request;
    if (cacheId !== undefined && first) cache.set(cacheId, first);
    const args = [cacheId === undefined ? first : cache.get(cacheId), ...rest];
    const response: ThreadResponse = await Promise.try(operations[name], ...(args as never[])).then(
      (value) => ({ value }),
      (error) => ({ error, isInputError: error instanceof InputError }),
    );
    parentPort!.postMessage(response);
  });
}
