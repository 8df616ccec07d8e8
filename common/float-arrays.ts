/** A zero-copy view. File formats and the wire protocol assume a little-endian host. */
export function viewAsBytes(floats: Float32Array): Uint8Array {
  return new Uint8Array(floats.buffer, floats.byteOffset, floats.byteLength);
}

export function areAllFinite(floats: Float32Array): boolean {
  const exponentMask = 0x7f800000;
  const bits = new Int32Array(floats.buffer, floats.byteOffset, floats.length);
  for (let i = 0; i < bits.length; i++) {
    if ((bits[i] & exponentMask) === exponentMask) return false;
  }
  return true;
}
