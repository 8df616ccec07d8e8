import { expect, test } from "vitest";
import { CommittedState } from "../../../coordinator/runs/committed-state.js";
import { FloatPool } from "../../../protocol/wire/float-pool.js";

const SIZE = 2 ** 22;

test("a large array returns to the pool only after its last reference is released", async () => {
  const pool = new FloatPool(4);
  const first = new Float32Array(SIZE);
  const state = new CommittedState({ stateSize: SIZE }, undefined, pool, first);
  const stateRefs = [await state.acquire(), await state.acquire([{ start: 3, end: 5 }])];
  state.replaceState(new Float32Array(SIZE));
  stateRefs[0].release();
  stateRefs[0].release();
  expect(pool.acquire(SIZE) === first).toBe(false);
  stateRefs[1].release();
  expect(pool.acquire(SIZE) === first).toBe(true);
  expect(pool.acquire(SIZE) === first).toBe(false);
});
