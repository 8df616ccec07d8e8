/** This module has no imports, so a page can inspect the adapter before it loads the engine. */
export interface AdapterDescription {
  name: string;
  /** Whether the GPU is emulated on the CPU, which is far slower than the `wasm` engine. */
  software: boolean;
}

export function isSoftwareAdapterName(name: string): boolean {
  return /swiftshader|llvmpipe|lavapipe|softpipe|\bwarp\b|basic.render|software/i.test(name);
}

export function describeAdapter(info: GPUAdapterInfo): AdapterDescription {
  const parts = [info.vendor, info.architecture, info.device, info.description];
  const name = parts.filter(Boolean).join(" ") || "unnamed adapter";
  return { name, software: info.isFallbackAdapter || isSoftwareAdapterName(name) };
}

export function requestAdapter(gpu: GPU): Promise<GPUAdapter | null> {
  return gpu.requestAdapter({ powerPreference: "high-performance" });
}
