/**
 * Worker instances that failed verification. A checkpoint with their unverified results is invalid.
 */
import { join } from "node:path";
import * as z from "zod";
import { readVersionedJson, writeJson } from "./atomic-files.js";

const FORMAT_VERSION = 1;
const FILE_NAME = "faulty-workers.json";
const fileSchema = z.object({ instances: z.array(z.string()) });

export class FaultyWorkerStore {
  private readonly path: string;
  private readonly instances = new Set<string>();

  constructor(outputDirectory: string) {
    this.path = join(outputDirectory, FILE_NAME);
  }

  async load(): Promise<void> {
    const hint = "Delete it, and the checkpoints of unfinished runs with it.";
    const file = await readVersionedJson(this.path, FORMAT_VERSION, fileSchema, hint);
    for (const instance of file?.instances ?? []) this.instances.add(instance);
  }

  has(instance: string): boolean {
    return this.instances.has(instance);
  }

  /** Takes effect in memory immediately, even if the write fails. */
  add(instance: string): Promise<void> {
    this.instances.add(instance);
    return writeJson(this.path, { format: FORMAT_VERSION, instances: [...this.instances] });
  }
}
