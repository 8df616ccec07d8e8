/**
 * Dynamic batching with no queue delay: each batch holds the requests received during the previous
 * one. Requests are served round-robin, so a large one does not block others.
 */
import { setImmediate } from "node:timers/promises";
import type { ParsedUtterance, ParseOptions, Parser } from "../public-types.js";

/** Parsing blocks the event loop, so these bound the latency of a health check. */
const BATCH_LIMITS = { utterances: 64, characters: 8_000 };
/** Above these limits, a new request is rejected if it exceeds an equal share of them. */
const QUEUE_LIMITS = { utterances: 10_000, characters: 4_000_000 };
/** Above this multiple of `QUEUE_LIMITS`, every new request is rejected. */
const HARD_LIMIT_FACTOR = 2;

export class QueueFullError extends Error {}

interface PendingRequest {
  texts: readonly string[];
  options: ParseOptions;
  /** Requests with equal keys can share a batch. */
  batchKey: string;
  results: ParsedUtterance[];
  signal?: AbortSignal;
  resolve(results: ParsedUtterance[]): void;
  reject(error: unknown): void;
}

class InputSize {
  utterances = 0;
  characters = 0;

  add(texts: readonly string[], sign = 1): void {
    this.utterances += sign * texts.length;
    for (const text of texts) this.characters += sign * text.length;
  }

  reachesLimit(limit: typeof BATCH_LIMITS, factor = 1): boolean {
    return (
      this.utterances >= factor * limit.utterances || this.characters >= factor * limit.characters
    );
  }
}

export class DynamicBatcher {
  readonly stats = { utterances: 0, batches: 0 };
  private readonly queuedSize = new InputSize();
  /** Requests counted in `queuedSize`. Unlike `queue`, this includes those of the current batch. */
  private requestCount = 0;
  /** In round-robin order. */
  private readonly queue = new Set<PendingRequest>();
  private isDraining = false;

  constructor(private readonly parser: Pick<Parser, "parse">) {}

  /** If `signal` aborts, the remaining `texts` are not parsed. */
  async parse(
    texts: readonly string[],
    options: ParseOptions,
    signal?: AbortSignal,
  ): Promise<ParsedUtterance[]> {
    if (texts.length === 0) return [];
    if (!this.canAdmit(texts)) throw new QueueFullError("The parse queue is full. Retry later.");
    this.queuedSize.add(texts);
    this.requestCount++;
    const batchKey = [options.beam, options.best, options.minConfidence].join();
    return new Promise<ParsedUtterance[]>((resolve, reject) => {
      this.queue.add({ texts, options, batchKey: batchKey, results: [], signal, resolve, reject });
      if (!this.isDraining) void this.drainQueue();
    }).finally(() => {
      this.queuedSize.add(texts, -1);
      this.requestCount--;
    });
  }

  /** Shares are per request and not per address, since all clients of a proxy have its address. */
  private canAdmit(texts: readonly string[]): boolean {
    if (!this.queuedSize.reachesLimit(QUEUE_LIMITS)) return true;
    const request = new InputSize();
    request.add(texts);
    const equalShare = 1 / (this.requestCount + 1);
    return (
      !request.reachesLimit(QUEUE_LIMITS, equalShare) &&
      !this.queuedSize.reachesLimit(QUEUE_LIMITS, HARD_LIMIT_FACTOR)
    );
  }

  private async drainQueue(): Promise<void> {
    this.isDraining = true;
    while (this.queue.size > 0) {
      await setImmediate();
      await this.parseBatch();
    }
    this.isDraining = false;
  }

  private async parseBatch(): Promise<void> {
    const [{ batchKey, options }] = this.queue;
    const batchSize = new InputSize();
    const batch: { request: PendingRequest; text: string }[] = [];
    for (const request of this.queue) {
      if (batchSize.reachesLimit(BATCH_LIMITS)) break;
      if (request.batchKey !== batchKey) continue;
      this.queue.delete(request);
      if (request.signal?.aborted) {
        request.reject(request.signal.reason);
        continue;
      }
      for (const text of request.texts.slice(request.results.length)) {
        if (batchSize.reachesLimit(BATCH_LIMITS)) break;
        batch.push({ request, text });
        batchSize.add([text]);
      }
    }
    const served = new Set(batch.map(({ request }) => request));
    try {
      const texts = batch.map(({ text }) => text);
      const results = await this.parser.parse(texts, options);
      batch.forEach(({ request }, i) => request.results.push(results[i]));
    } catch (error) {
      return served.forEach((request) => request.reject(error));
    }
    this.stats.batches++;
    this.stats.utterances += batch.length;
    for (const request of served) {
      if (request.results.length < request.texts.length) this.queue.add(request);
      else request.resolve(request.results);
    }
  }
}
