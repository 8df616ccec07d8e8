/**
 * Declares WGSL kernels. All have the same four bindings, so one bind group serves every dispatch.
 * Shapes and addresses are uniforms, so one pipeline serves every shape.
 */
import type { Tensor } from "../tensor.js";

interface ParameterValues {
  u32: number;
  f32: number;
  /** Passed as its address in `heap`, or `NONE`. */
  tensor: Tensor | undefined;
  /** Passed as its address in `uploads`. */
  array: Int32Array | Float32Array;
}

export type KernelParameters = Record<string, keyof ParameterValues>;
export type KernelArguments<P extends KernelParameters> = {
  [Name in keyof P]: ParameterValues[P[Name]];
};

export interface WgslKernel<P extends KernelParameters = KernelParameters> {
  name: string;
  threads: number;
  /** The fields of the uniform `p`. */
  parameters: P;
  /** Functions and workgroup memory. */
  declarations?: string;
  /** In scope: `group` (workgroup index), `thread` (local index) and `i` (global thread index). */
  body: string;
}

/** Cost of one element of a memory-bound elementwise kernel, in equivalent FLOPs. */
export const ELEMENT_FLOPS = 64;

/** The address of an absent tensor. */
export const NULL_ADDRESS = -1;

export function defineKernel<const P extends KernelParameters>(
  kernel: WgslKernel<P>,
): WgslKernel<P> {
  return kernel;
}

/** A kernel whose body runs once for each `i` below its `size`. */
export function defineElementwiseKernel<const P extends KernelParameters & { size: "u32" }>(
  kernel: Omit<WgslKernel<P>, "threads">,
): WgslKernel<P> {
  return { ...kernel, threads: 64, body: `if (i >= p.size) { return; }\n${kernel.body}` };
}

export function generateWgsl(kernel: WgslKernel): string {
  const fields = Object.entries(kernel.parameters).map(
    ([name, kind]) => `${name}: ${kind === "f32" ? "f32" : "u32"}`,
  );
  return /* wgsl */ `
    struct Parameters { startGroup: u32, endGroup: u32, ${fields.join(", ")} }
    @group(0) @binding(0) var<uniform> p: Parameters;
    @group(0) @binding(1) var<storage, read> uploads: array<u32>;
    @group(0) @binding(2) var<storage, read_write> heap: array<f32>;
    @group(0) @binding(3) var<storage, read_write> packed: array<vec4f>;

    const THREADS = ${kernel.threads}u;
    const NONE = ${NULL_ADDRESS >>> 0}u;

    fn load4(address: vec4u) -> vec4f { return vec4f(heap[address.x], heap[address.y], heap[address.z], heap[address.w]); }

    fn store4(address: vec4u, values: vec4f) {
      heap[address.x] = values.x;
      heap[address.y] = values.y;
      heap[address.z] = values.z;
      heap[address.w] = values.w;
    }

    // Some drivers compute tanh from exponentials, which overflow into NaN.
    fn safeTanh(x: f32) -> f32 { return tanh(clamp(x, -15.0, 15.0)); }

    fn upload4(address: u32) -> vec4u {
      return vec4u(uploads[address], uploads[address + 1u], uploads[address + 2u], uploads[address + 3u]);
    }

    ${kernel.declarations ?? ""}

    @compute @workgroup_size(THREADS)
    fn main(
      @builtin(workgroup_id) workgroup: vec3u,
      @builtin(num_workgroups) grid: vec3u,
      @builtin(local_invocation_index) thread: u32,
    ) {
      let group = p.startGroup + workgroup.y * grid.x + workgroup.x;
      if (group >= p.endGroup) { return; }
      let i = group * THREADS + thread;
      ${kernel.body}
    }`;
}

/** For a kernel that runs a table of jobs. A job's first field is its first workgroup index. */
export const JOB_PARAMETERS = { jobs: "array", count: "u32" } as const;

/** Declares `findJob`, a binary search for the address in `uploads` of a workgroup's job. */
export function generateJobLookupWgsl(fields: number): string {
  return /* wgsl */ `
    fn findJob(group: u32) -> u32 {
      var low = 0u;
      var high = p.count;
      while (high - low > 1u) {
        let middle = (low + high) / 2u;
        if (uploads[p.jobs + middle * ${fields}u] <= group) { low = middle; } else { high = middle; }
      }
      return p.jobs + low * ${fields}u;
    }`;
}
