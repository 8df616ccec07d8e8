import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Channel, FRAME_BYTES, ProtocolError, WINDOW_BYTES } from "../../protocol/wire/channel.js";
import { areAllFinite, viewAsBytes } from "../../common/float-arrays.js";
import { formatJoinLink, parseJoinLink } from "../../protocol/wire/join-link.js";
import { parseWorkerMessage } from "../../protocol/wire/messages.js";

const SEEDED = { seed: 7, numRuns: 50 };

function createEndpoint(limits = { maxHeaderBytes: 2 ** 24, maxFloatCount: 2 ** 24 }) {
  const frames = [];
  const received = [];
  const channel = new Channel({
    // Copied to an odd address, as a socket may deliver it.
    sendFrame: (frame) => frames.push(Buffer.concat([Buffer.alloc(1), frame]).subarray(1)),
    getLimits: () => limits,
    onMessage: (header, floats) => received.push({ header, floats }),
  });
  return { channel, frames, received };
}

function deliverFrames(a, b) {
  while (a.frames.length + b.frames.length > 0) {
    for (const frame of a.frames.splice(0)) b.channel.receiveFrame(frame);
    for (const frame of b.frames.splice(0)) a.channel.receiveFrame(frame);
  }
}

/** Arbitrary bit patterns, including NaNs, in a view with a nonzero offset. */
function createBitPatterns(length, seed) {
  const bits = Int32Array.from({ length: length + 1 }, (_, i) => Math.imul(i + seed, 0x9e3779b1));
  return new Float32Array(bits.buffer, 4);
}

test("messages of any size arrive complete, in order and bit-identical", async () => {
  const edge = FRAME_BYTES / 4;
  const length = fc.oneof(fc.nat(9), fc.constantFrom(edge - 1, edge, edge + 1, 2 * edge));
  const message = fc.record({
    text: fc.string({ unit: "grapheme" }),
    padding: fc.constantFrom(0, FRAME_BYTES - 40, 2 * FRAME_BYTES),
    lengths: fc.array(length, { maxLength: 3 }),
  });
  await fc.assert(
    fc.property(fc.array(message, { maxLength: 4 }), (messages) => {
      const [a, b] = [createEndpoint(), createEndpoint()];
      const sent = messages.map(({ text, padding, lengths }) => ({
        header: { text, padding: "x".repeat(padding) },
        parts: lengths.map(createBitPatterns),
      }));
      for (const { header, parts } of sent) a.channel.send(header, parts);
      expect(a.frames.every((frame) => frame.length <= FRAME_BYTES)).toBe(true);
      deliverFrames(a, b);
      expect(b.received.map(({ header }) => header)).toEqual(sent.map(({ header }) => header));
      sent.forEach(({ parts }, i) =>
        expect(
          Buffer.concat(parts.map(viewAsBytes)).equals(viewAsBytes(b.received[i].floats)),
        ).toBe(true),
      );
    }),
    SEEDED,
  );
});

test("a sender stays within the window until its peer reads, in both directions at once", () => {
  const [a, b] = [createEndpoint(), createEndpoint()];
  const state = new Float32Array((2.5 * WINDOW_BYTES) / 4);
  a.channel.send("a", [state]);
  b.channel.send("b", [state]);
  expect(a.channel.bytesSent).toBeLessThanOrEqual(WINDOW_BYTES + FRAME_BYTES);
  deliverFrames(a, b);
  for (const { received } of [a, b]) {
    expect(received.map(({ floats }) => floats.length)).toEqual([state.length]);
  }
});

test("a message over the limits is rejected at its first frame", () => {
  for (const [header, floats] of [
    ["x".repeat(200), 0],
    ["x", 11],
  ]) {
    const [a, b] = [createEndpoint(), createEndpoint({ maxHeaderBytes: 100, maxFloatCount: 10 })];
    a.channel.send(header, [new Float32Array(floats)]);
    expect(() => b.channel.receiveFrame(a.frames[0])).toThrow("too large");
  }
});

test("a peer cannot widen the window by acknowledging what was never sent", () => {
  expect(() => createEndpoint().channel.receiveFrame(new Uint8Array(0))).toThrow(ProtocolError);
});

test("a worker's name is stripped of control characters", () => {
  const hello = { type: "hello", token: "", buildHash: "", engine: "", numericClass: "" };
  expect(parseWorkerMessage({ ...hello, name: "a\u001b[2J\nb" }).name).toBe("a [2J b");
});

test("an invalid message's error names the field", () => {
  expect(() => parseWorkerMessage({ type: "started", task: -1 })).toThrow("invalid message: task:");
});

test("areAllFinite detects exactly the NaNs and infinities", async () => {
  const isCorrect = (floats) => areAllFinite(floats) === floats.every(Number.isFinite);
  await fc.assert(fc.property(fc.float32Array(), isCorrect), { ...SEEDED, numRuns: 500 });
});

test("a join link round-trips its token, and other text is rejected", async () => {
  await fc.assert(
    fc.property(fc.string({ minLength: 1 }), (token) => {
      expect(parseJoinLink(formatJoinLink("http://[::1]:81", token))).toEqual({
        socketUrl: "ws://[::1]:81/socket",
        token,
      });
    }),
    SEEDED,
  );
  for (const text of ["", "localhost:80", "http://localhost/join", "file:///x#token=a"]) {
    expect(parseJoinLink(text)).toBeUndefined();
  }
});
