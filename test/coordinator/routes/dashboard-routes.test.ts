import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { ActivityLog } from "../../../coordinator/activity-log.js";
import { LiveFeed } from "../../../coordinator/routes/live-feed.js";
import { computePseudoLabelStats } from "../../../coordinator/runs/pseudo-label-stats.js";
import { applyLiveUpdate } from "../../../dashboard/data/cluster-state.js";
import { createInspector } from "../../../inference/inspector/inspector-client.js";
import { loadParser } from "../../../inference/load-model.js";
import { HISTORY_LIMITS, LIVE_FEED_PATH } from "../../../protocol/api/live-feed.js";
import {
  startTestCoordinator,
  testDataset,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
} from "../../helpers/local-cluster.js";
import {
  readConnectionInfoSync,
  createBearerHeader,
  sendRawRequest,
} from "../../helpers/http-client.js";

async function requestDashboardApi(coordinator, path, body = undefined) {
  const { origin, adminToken } = readConnectionInfoSync(coordinator);
  const options = { method: body ? "POST" : "GET", headers: createBearerHeader(adminToken), body };
  const { status, text } = await sendRawRequest(origin, `/api/${path}`, options);
  return { status, text, json: () => JSON.parse(text) };
}

/** A watcher that keeps what a page would. */
function watch(feed) {
  const watcher = { updates: [], bufferedAmount: 0, terminate: () => watcher.leave() };
  feed.addSubscriber(
    Object.assign(watcher, {
      on: (_close, listener) => (watcher.leave = listener),
      send(text) {
        watcher.updates.push(JSON.parse(text));
        watcher.cluster = applyLiveUpdate(watcher.cluster, JSON.parse(text));
      },
    }),
  );
  return watcher;
}

function createLiveFeed(activity = new ActivityLog()) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const status = { sweeps: [], runs: [], workers: [], joinLink: "link" };
  const read = vi.fn(() => status);
  return {
    status,
    read,
    feed: new LiveFeed({ getStatus: read, activityLog: activity, buildHash: "", directory: "" }),
  };
}

test("whenever a page opens, its updates add up to the coordinator's state", async () => {
  const ids = fc.integer({ min: 1, max: 4 });
  const event = fc.oneof(
    fc.record({ rows: fc.uniqueArray(fc.tuple(ids, ids), { selector: ([id]) => id }) }),
    fc.record({ worker: ids, run: fc.constantFrom("a", "b"), ms: fc.nat(400) }),
    fc.record({ waitMs: fc.nat(1500) }),
    fc.constant({ canStart: true }),
  );
  await fc.assert(
    fc.property(fc.array(event, { minLength: 20, maxLength: 60 }), (events) => {
      const activity = new ActivityLog(() => Date.now());
      const { status, feed } = createLiveFeed(activity);
      const watchers = [watch(feed)];
      for (const { rows, worker, run, ms, waitMs, canStart: opens } of events) {
        if (rows) status.workers = rows.map(([id, tasksDone]) => ({ id, tasksDone }));
        if (rows) status.runs = rows.map(([id, step]) => ({ sweep: "s", id, step }));
        vi.advanceTimersByTime(waitMs ?? (ms ?? 0) + 1);
        if (worker) activity.recordTask(worker, "train", run, ms);
        if (opens) watchers.push(watch(feed));
      }
      feed.broadcastUpdate();
      for (const { cluster, leave } of watchers) {
        expect(new Set(cluster.workers.values())).toEqual(new Set(status.workers));
        expect(new Set(cluster.runs.values())).toEqual(new Set(status.runs));
        expect([...cluster.spans.values()]).toEqual(activity.getEventsSince(0).spans);
        leave();
      }
    }),
    { seed: 6, numRuns: 40 },
  );
});

test("the feed sends only what changed, drops a page that falls behind, and rests unwatched", () => {
  const { status, read, feed } = createLiveFeed();
  status.runs = ["a", "b"].map((id) => ({ sweep: "s", id, step: 0 }));
  feed.broadcastUpdate();
  expect([read.mock.calls.length, vi.getTimerCount()]).toEqual([0, 0]);
  const watcher = watch(feed);
  for (let step = 1; step <= 10; step++) {
    status.runs[1].step = step;
    vi.advanceTimersByTime(100);
  }
  expect(watcher.updates.slice(1)).toMatchObject([{ runs: [["s/b", { step: 10 }]] }]);
  watcher.bufferedAmount = 1e9;
  vi.advanceTimersByTime(1000);
  expect([watcher.updates.length, vi.getTimerCount()]).toEqual([2, 0]);
});

test("history is bounded, and a worker's quick tasks of one run are one span", () => {
  let now = 1000;
  const activity = new ActivityLog(() => (now += 10));
  for (let step = 0; step < 100; step++) activity.recordTask(1, "gradient", "a", 5);
  expect(activity.getEventsSince(0).spans).toEqual([[1, 1005, 2000, "gradient", "a"]]);
  for (let task = 0; task < HISTORY_LIMITS.spans + 5; task++) {
    activity.recordTask(1, "train", String(task), 5);
    activity.recordFailure({ worker: task, name: "w" }, "it threw");
    activity.recordDisconnect({ worker: task, name: "w" }, "it left");
  }
  const kept = Object.entries(activity.getEventsSince(0)).map(([name, { length }]) => [
    name,
    length,
  ]);
  expect(Object.fromEntries(kept)).toEqual(HISTORY_LIMITS);
});

test("a teacher's labels are counted against those of the version before", () => {
  const run = { decodePseudoLabel: (index, { tokens }) => ({ utterance: [index], form: tokens }) };
  const createLabelSet = (version, ...all) => ({
    version,
    labels: all.map((tokens) => ({ tokens })),
  });
  const [first, second] = [
    createLabelSet(1, [1], [], [2, 3], []),
    createLabelSet(2, [1], [4], [23], []),
  ];
  expect(computePseudoLabelStats(run, 5, undefined, first)).toMatchObject({
    labelled: 0.5,
    changed: undefined,
  });
  expect(computePseudoLabelStats(run, 9, first, second)).toEqual({
    ...{ version: 2, step: 9, labelled: 0.75, changed: 0.5 },
    examples: [
      { utterance: "1", before: "", after: "4" },
      { utterance: "2", before: "2 3", after: "23" },
    ],
  });
});

test("a run of an earlier start gives its history, mistakes, parses and model", async () => {
  const { directory, runs } = await trainWithSingleWorker(
    createSweep({ runs: [createSweepEntry({ set: { probes: 2, beam: 3 } })] }),
  );
  const [result] = runs;
  const coordinator = await startTestCoordinator({ directory, inspector: createInspector() });
  const requestRun = (path, body = undefined) =>
    requestDashboardApi(coordinator, `runs/${result.id}${path}`, body);
  expect((await requestDashboardApi(coordinator, "earlier-runs")).json()).toMatchObject([
    { id: result.id, state: "done", accuracy: result.accuracy },
  ]);

  const { epochs, teachers, curve } = (await requestRun("")).json();
  expect(curve).toHaveLength(3);
  expect(teachers).toHaveLength(result.teacherVersions);
  expect(testDataset.train.map(({ utterance }) => utterance.join(" "))).toContain(
    teachers.flatMap(({ examples }) => examples)[0].utterance,
  );
  const ramped = epochs.filter(({ weight }) => weight !== undefined);
  expect(ramped.map(({ step }) => step)).toEqual(teachers.map(({ step }) => step));

  const parser = await loadParser(directory);
  const pairs = testDataset.test.map(({ utterance, form }) => ({
    utterance: utterance.join(" "),
    form: form.join(" "),
  }));
  const { mistakes } = await parser.evaluate(pairs);
  const [[kind, count]] = (await requestRun("/mistakes")).json().kinds;
  const ofKind = mistakes.filter((mistake) => mistake.kind === kind);
  expect(count).toBe(ofKind.length);
  const page = (await requestRun(`/mistakes?kind=${encodeURIComponent(kind)}`)).json();
  for (const { times, ...shown } of page.mistakes) {
    expect(ofKind.filter(({ utterance }) => utterance === shown.utterance)).toMatchObject(
      Array(times).fill(shown),
    );
  }

  const { utterance } = pairs[0];
  const { best, attention } = (await requestRun("/parse", { utterance })).json();
  expect(best).toEqual((await parser.parse(utterance, { best: 5 })).best);
  expect(attention.weights).toHaveLength(attention.target.length);
  expect((await requestRun("/parse", { utterance: " " })).json()).toMatchObject({
    reason: "empty",
  });
  expect((await requestRun("/model/model.json")).text).toBe(
    readFileSync(joinPath(directory, result.model, "model.json"), "utf8"),
  );
  const refusals = [
    requestRun("/parse", { utterance: "a ".repeat(300) }),
    requestRun("/mistakes?page=-1"),
    requestRun("/model/..%2F..%2Fcoordinator.json"),
    requestDashboardApi(coordinator, "runs/none"),
  ];
  for (const refusal of refusals) expect((await refusal).status).toBe(400);
});

test("a posted sweep file starts a sweep that the socket shows, and may name no file", async () => {
  const coordinator = await startTestCoordinator();
  const post = (body) => requestDashboardApi(coordinator, "sweep-files", body);
  for (const key of ["train", "dev", "test", "unlabeled", "entities", "schema", "lexicon"]) {
    const text = `${key}: examples/orders/pairs.csv`;
    expect((await post({ text })).json().error).toContain(`\`${key}\` names a file`);
  }
  expect((await post({ preset: "bench/sweeps/ablation.yaml" })).json().error).toContain("presets");
  expect((await post({ text: "dataset: demo\nseed: x" })).json().error).toContain("line 2");
  expect((await post({ preset: "demo", name: "../up" })).status).toBe(400);
  expect(coordinator.getStatus().sweeps).toEqual([]);

  const text = "dataset: demo\nlabeled: [20, 30]";
  await post({ text, fileName: "my study.yaml", set: { probes: 3 } });
  const { origin, adminToken } = readConnectionInfoSync(coordinator);
  const socket = new WebSocket(origin + LIVE_FEED_PATH, ["setnet", `bearer.${adminToken}`]);
  const { runs } = applyLiveUpdate(undefined, JSON.parse((await once(socket, "message"))[0]));
  expect([...runs.values()]).toMatchObject(
    [20, 30].map((labeled) => ({ sweep: "my-study", labeled, set: { probes: 3 } })),
  );
});
