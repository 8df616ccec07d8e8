/**
 * Message framing and flow control over an ordered binary socket.
 *
 * A message is two 32-bit lengths, a MessagePack header and raw floats. The floats are sent as views
 * of the caller's arrays, without a copy. An empty frame acknowledges `ACK_BYTES`; this sliding
 * window bounds socket buffering without timers or platform backpressure.
 */
import { Packr } from "msgpackr";
import { viewAsBytes } from "../../common/float-arrays.js";
import { validateHeader } from "./header-validation.js";

export const FRAME_BYTES = 256 * 1024;
export const WINDOW_BYTES = 16 * 1024 * 1024;
/** Limit for a message, and so for a run's state: 4 GB, the WebAssembly address space. */
export const MAX_MESSAGE_FLOATS = 2 ** 30;
const ACK_BYTES = WINDOW_BYTES / 8;
const PREFIX_BYTES = 8;
/** A header may have `maxHeaderBytes / HEADER_BYTES_PER_NODE` arrays, maps and map entries. */
const HEADER_BYTES_PER_NODE = 16;
/** A message may take this many heartbeats, plus one per `MIN_BYTES_PER_HEARTBEAT` received. */
export const GRACE_HEARTBEATS = 30;
const MIN_BYTES_PER_HEARTBEAT = 64 * 1024;

const packr = new Packr({ useRecords: false, structuredClone: false });

/** A protocol violation by the peer. */
export class ProtocolError extends Error {}

export interface MessageLimits {
  maxHeaderBytes: number;
  maxFloatCount: number;
}

interface ChannelOptions {
  sendFrame(frame: Uint8Array): void;
  /** Called before memory is allocated for a message. */
  getLimits(): MessageLimits;
  /** Allocates the destination of a message's floats. By default, a new array. */
  allocateFloats?(length: number): Float32Array;
  onMessage(header: unknown, floats: Float32Array): void;
  /**
   * Called for a message whose floats were discarded because allocation failed. If absent,
   * `receiveFrame` throws.
   */
  onAllocationFailure?(header: unknown, floatBytes: number): void;
}

interface PartialMessage {
  header: Uint8Array;
  floats?: Float32Array;
  floatBytes: number;
  receivedBytes: number;
  heartbeatCount: number;
  maxHeaderNodes: number;
}

export class Channel<Outgoing> {
  bytesSent = 0;
  bytesReceived = 0;
  private bytesAcknowledged = 0;
  private bytesToAcknowledge = 0;
  private readonly pendingFrames: Uint8Array[] = [];
  private partialMessage?: PartialMessage;

  constructor(private readonly options: ChannelOptions) {}

  /** The peer receives `floats` concatenated. The caller must not modify them after this call. */
  send(message: Outgoing, floats: readonly Float32Array[] = []): void {
    const header = packr.pack(message);
    const head = new Uint8Array(PREFIX_BYTES + header.length);
    const floatCount = floats.reduce((sum, part) => sum + part.length, 0);
    const prefix = new DataView(head.buffer);
    prefix.setUint32(0, header.length, true);
    prefix.setUint32(4, floatCount, true);
    head.set(header, PREFIX_BYTES);
    for (const bytes of [head, ...floats.map(viewAsBytes)]) {
      for (let start = 0; start < bytes.length; start += FRAME_BYTES) {
        this.pendingFrames.push(bytes.subarray(start, start + FRAME_BYTES));
      }
    }
    this.flushFrames();
  }

  /** Throws `ProtocolError`, after which the channel is unusable. */
  receiveFrame(frame: Uint8Array): void {
    if (frame.length === 0) return this.handleAck();
    this.bytesReceived += frame.length;
    this.bytesToAcknowledge += frame.length;
    for (; this.bytesToAcknowledge >= ACK_BYTES; this.bytesToAcknowledge -= ACK_BYTES) {
      this.options.sendFrame(new Uint8Array(0));
    }
    if (this.partialMessage) return this.appendBytes(this.partialMessage, frame);
    this.partialMessage = this.beginMessage(frame);
    this.appendBytes(this.partialMessage, frame.subarray(PREFIX_BYTES));
  }

  /**
   * Call once per heartbeat. Returns true if the current message is below the minimum transfer rate.
   */
  checkReceiveTimeout(): boolean {
    if (!this.partialMessage) return false;
    const limit = GRACE_HEARTBEATS + this.partialMessage.receivedBytes / MIN_BYTES_PER_HEARTBEAT;
    return ++this.partialMessage.heartbeatCount > limit;
  }

  private handleAck(): void {
    this.bytesAcknowledged += ACK_BYTES;
    if (this.bytesAcknowledged > this.bytesSent)
      throw new ProtocolError(`acknowledged ${this.bytesAcknowledged} of ${this.bytesSent} bytes`);
    this.flushFrames();
  }

  private flushFrames(): void {
    while (
      this.pendingFrames.length > 0 &&
      this.bytesSent - this.bytesAcknowledged < WINDOW_BYTES
    ) {
      const frame = this.pendingFrames.shift()!;
      this.bytesSent += frame.length;
      this.options.sendFrame(frame);
    }
  }

  private beginMessage(frame: Uint8Array): PartialMessage {
    if (frame.length < PREFIX_BYTES) throw new ProtocolError("truncated length prefix");
    const prefix = new DataView(frame.buffer, frame.byteOffset, PREFIX_BYTES);
    const headerBytes = prefix.getUint32(0, true);
    const floatCount = prefix.getUint32(4, true);
    const { maxHeaderBytes, maxFloatCount } = this.options.getLimits();
    if (headerBytes > maxHeaderBytes || floatCount > maxFloatCount) {
      throw new ProtocolError(
        `message too large: ${headerBytes} header bytes (limit ${maxHeaderBytes}), ${floatCount} floats (limit ${maxFloatCount})`,
      );
    }
    return {
      header: new Uint8Array(headerBytes),
      floats: this.tryAllocateFloats(floatCount),
      floatBytes: floatCount * Float32Array.BYTES_PER_ELEMENT,
      receivedBytes: 0,
      heartbeatCount: 0,
      maxHeaderNodes: maxHeaderBytes / HEADER_BYTES_PER_NODE,
    };
  }

  private tryAllocateFloats(length: number): Float32Array | undefined {
    try {
      return this.options.allocateFloats?.(length) ?? new Float32Array(length);
    } catch (error) {
      if (!this.options.onAllocationFailure) throw error;
      return undefined;
    }
  }

  private appendBytes(incoming: PartialMessage, bytes: Uint8Array): void {
    const { header, floats, floatBytes, receivedBytes } = incoming;
    const isHeader = receivedBytes < header.length;
    const total = header.length + floatBytes;
    const remainingBytes = (isHeader ? header.length : total) - receivedBytes;
    if (bytes.length > remainingBytes)
      throw new ProtocolError(`expected at most ${remainingBytes} bytes, got ${bytes.length}`);
    if (isHeader) header.set(bytes, receivedBytes);
    else if (floats) viewAsBytes(floats).set(bytes, receivedBytes - header.length);
    incoming.receivedBytes += bytes.length;
    if (incoming.receivedBytes < total) return;
    this.partialMessage = undefined;
    if (floats) this.options.onMessage(unpackHeader(incoming), floats);
    else this.options.onAllocationFailure?.(unpackHeader(incoming), floatBytes);
  }
}

function unpackHeader({ header, maxHeaderNodes }: PartialMessage): unknown {
  const errorMessage = validateHeader(header, maxHeaderNodes);
  if (errorMessage) throw new ProtocolError(errorMessage);
  try {
    return packr.unpack(header);
  } catch (cause) {
    throw new ProtocolError("header is not valid MessagePack", { cause });
  }
}
