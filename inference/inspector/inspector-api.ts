import type {
  MispredictionPage,
  MispredictionQuery,
  InspectedParse,
} from "../../protocol/api/inspection.js";
import type { RunResult } from "../../protocol/api/results.js";

export interface RunResultRef {
  sweepDirectory: string;
  result: RunResult;
}

/** Runs finished models for the dashboard, off the coordinator's event loop. */
export interface ModelInspector {
  parseUtterance(run: RunResultRef, utterance: string): Promise<InspectedParse>;
  listMispredictions(run: RunResultRef, query: MispredictionQuery): Promise<MispredictionPage>;
  close(): Promise<void>;
}
