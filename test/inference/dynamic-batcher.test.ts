import { expect, test } from "vitest";
import { DynamicBatcher, QueueFullError } from "../../inference/serving/dynamic-batcher.js";

/** The parser returns its inputs, and throws for "bad". */
function createEchoBatcher() {
  const batches = [];
  const parse = async (texts, options) => {
    batches.push({ texts, options });
    if (texts.includes("bad")) throw new Error("it broke");
    return texts;
  };
  return { batcher: new DynamicBatcher({ parse }), batches };
}
const createTexts = (count) => Array.from({ length: count }, (_, i) => String(i));

test("only requests with the same options share a batch", async () => {
  const { batcher, batches } = createEchoBatcher();
  await Promise.all([1, 2, 1].map((beam, i) => batcher.parse([String(i)], { beam })));
  expect(batches).toEqual([
    { texts: ["0", "2"], options: { beam: 1 } },
    { texts: ["1"], options: { beam: 2 } },
  ]);
});

test("a short request does not wait for the end of a long one", async () => {
  const { batcher, batches } = createEchoBatcher();
  const requests = [createTexts(1000), ["short"]];
  expect(await Promise.all(requests.map((texts) => batcher.parse(texts, {})))).toEqual(requests);
  expect(batches[1].texts[0]).toBe("short");
});

test("a full queue rejects a large request, and admits it again once it has drained", async () => {
  const { batcher } = createEchoBatcher();
  const filling = batcher.parse(createTexts(10_000), {});
  await expect(batcher.parse(createTexts(5000), {})).rejects.toThrow(QueueFullError);
  await filling;
  expect(await batcher.parse(createTexts(5000), {})).toHaveLength(5000);
});

test("a short request is answered first while large requests overflow the queue", async () => {
  const { batcher } = createEchoBatcher();
  const longTexts = Array(1000).fill("x".repeat(990));
  let completedCount = 0;
  const largeRequests = Promise.allSettled(
    Array.from({ length: 8 }, () => batcher.parse(longTexts, {}).then(() => completedCount++)),
  );
  expect(await batcher.parse(["short"], {})).toEqual(["short"]);
  expect(completedCount).toBe(0);
  const errors = (await largeRequests).flatMap(({ reason }) => reason ?? []);
  expect(errors).toEqual(Array(3).fill(expect.any(QueueFullError)));
});

test("requests within their equal share cannot grow the queue past twice its limit", async () => {
  const { batcher } = createEchoBatcher();
  const outcomes = await Promise.allSettled([
    batcher.parse(createTexts(19_999), {}),
    batcher.parse(["a"], {}),
    batcher.parse(["b"], {}),
  ]);
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "fulfilled", "rejected"]);
});

test("a failed or aborted request does not affect the others", async () => {
  const { batcher, batches } = createEchoBatcher();
  await expect(batcher.parse(["bad"], {})).rejects.toThrow("it broke");
  await expect(batcher.parse(["gone"], {}, AbortSignal.abort())).rejects.toThrow(/abort/);
  expect(await batcher.parse(["a"], {})).toEqual(["a"]);
  expect(batches.flatMap(({ texts }) => texts)).toEqual(["bad", "a"]);
});
