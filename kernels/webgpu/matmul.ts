/**
 * Grouped matmul. One matmul of the model is too small to saturate a GPU, so a dispatch runs a
 * table of them. A large `k` is split (split-K), and a second dispatch sums the partials in a fixed
 * order.
 */
import type { LinearArgs } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import {
  defineKernel,
  ELEMENT_FLOPS,
  generateJobLookupWgsl,
  JOB_PARAMETERS,
  NULL_ADDRESS,
  type WgslKernel,
} from "./define-kernel.js";
import { ACTIVATION_CODES, defineMatmulKernel, EPILOGUE_WGSL, TILE_SIZE } from "./matmul-tile.js";
import type { DeviceMemory } from "./memory.js";

/** Element (r, c) of a matrix is at `offset + r * rowStride + c * colStride` in the heap. */
export interface StridedMatrix {
  offset: number;
  rowStride: number;
  colStride: number;
}

export function toStrided(matrix: Tensor): StridedMatrix {
  return { offset: matrix.offset, rowStride: matrix.cols, colStride: 1 };
}

export function toTransposed(matrix: Tensor): StridedMatrix {
  return { offset: matrix.offset, rowStride: 1, colStride: matrix.cols };
}

/** `out = activation(left × right + bias)`, with the previous `out` added first if `accumulate`. */
export interface MatmulArgs {
  /** [out.rows, k] */
  left: StridedMatrix;
  /** [k, out.cols] */
  right: StridedMatrix;
  k: number;
  out: Tensor;
  accumulate?: boolean;
  bias?: Tensor;
  activation?: LinearArgs["activation"];
}

interface MatmulJob {
  args: MatmulArgs;
  splitK: number;
  /** [splitK, numel(out)], if `splitK` > 1. */
  partials?: Tensor;
}

const SPLIT_K_SIZE = 256;
/** This many workgroups saturate a GPU, so `k` is split no further. */
const TARGET_WORKGROUP_COUNT = 512;

/** In the order that `dispatchJobs` writes them. */
const JOB_FIELDS = [
  ...["firstGroup", "rows", "cols", "depth", "slices", "partials", "out", "accumulate"],
  ...["bias", "activate", "left", "leftRow", "leftCol", "right", "rightRow", "rightCol"],
];

const JOB_WGSL = /* wgsl */ `
  struct Job { ${JOB_FIELDS.map((field) => `${field}: u32`).join(", ")} }
  ${generateJobLookupWgsl(JOB_FIELDS.length)}

  fn loadJob(group: u32) -> Job {
    let address = findJob(group);
    return Job(${JOB_FIELDS.map((_, field) => `uploads[address + ${field}u]`).join(", ")});
  }

  fn getResult(job: Job) -> Result { return Result(job.out, job.cols, job.accumulate, job.bias, job.activate); }`;

const MATMUL_KERNEL = defineMatmulKernel(
  "matmul",
  JOB_PARAMETERS,
  /* wgsl */ `
  ${JOB_WGSL}
  fn getTile(group: u32) -> Tile {
    let job = loadJob(group);
    let tileCols = (job.cols + TILE - 1u) / TILE;
    let slice = (group - job.firstGroup) % job.slices;
    let tile = (group - job.firstGroup) / job.slices;
    let sliceDepth = (job.depth + job.slices * DEPTH - 1u) / (job.slices * DEPTH) * DEPTH;
    let start = min(slice * sliceDepth, job.depth);
    var result = getResult(job);
    if (job.slices > 1u) { result = Result(job.partials + slice * job.rows * job.cols, job.cols, 0u, NONE, 0u); }
    return Tile(
      vec2u(tile / tileCols, tile % tileCols) * TILE, vec2u(job.rows, job.cols), min(sliceDepth, job.depth - start),
      Matrix(job.left + start * job.leftCol, job.leftRow, job.leftCol),
      Matrix(job.right + start * job.rightRow, job.rightCol, job.rightRow),
      result);
  }`,
);

const SPLIT_K_REDUCE_KERNEL = defineKernel({
  name: "split-k reduce",
  threads: 64,
  parameters: JOB_PARAMETERS,
  declarations: EPILOGUE_WGSL + JOB_WGSL,
  body: /* wgsl */ `
    let job = loadJob(group);
    let size = job.rows * job.cols;
    let element = i - job.firstGroup * THREADS;
    if (element >= size) { return; }
    var sum = 0.0;
    for (var slice = 0u; slice < job.slices; slice++) { sum += heap[job.partials + slice * size + element]; }
    applyEpilogue(getResult(job), element / job.cols, element % job.cols, sum);`,
});

/** No matmul may read the `out` of another. Those with overlapping outputs run in order. */
export function groupedMatmul(memory: DeviceMemory, matmuls: MatmulArgs[]): void {
  let batch: MatmulArgs[] = [];
  let batchEnd = 0;
  for (const args of matmuls) {
    const { out } = args;
    if (numel(out) === 0) continue;
    if (out.offset < batchEnd && batch.some((other) => tensorsOverlap(other.out, out))) {
      dispatchIndependentMatmuls(memory, batch);
      batch = [];
    }
    batch.push(args);
    batchEnd = Math.max(batchEnd, out.offset + numel(out));
  }
  dispatchIndependentMatmuls(memory, batch);
}

function tensorsOverlap(a: Tensor, b: Tensor): boolean {
  return a.offset < b.offset + numel(b) && b.offset < a.offset + numel(a);
}

function countTiles({ rows, cols }: Tensor): number {
  return Math.ceil(rows / TILE_SIZE) * Math.ceil(cols / TILE_SIZE);
}

/** No matmul may read or write the output of another. */
function dispatchIndependentMatmuls(memory: DeviceMemory, matmuls: MatmulArgs[]): void {
  const mark = memory.mark();
  const jobs = matmuls.map((args): MatmulJob => {
    const { k, out } = args;
    const slices = Math.min(
      Math.round(k / SPLIT_K_SIZE),
      Math.ceil(TARGET_WORKGROUP_COUNT / countTiles(out)),
    );
    if (slices < 2) return { args, splitK: 1 };
    return { args, splitK: slices, partials: memory.allocateScratch(slices, numel(out)) };
  });
  dispatchJobs(memory, MATMUL_KERNEL, jobs, ({ args, splitK }) => {
    const tileCount = countTiles(args.out);
    return { groups: tileCount * splitK, flops: 2 * tileCount * TILE_SIZE * TILE_SIZE * args.k };
  });
  const splitJobs = jobs.filter((job) => job.partials);
  dispatchJobs(memory, SPLIT_K_REDUCE_KERNEL, splitJobs, ({ args, splitK }) => ({
    groups: Math.ceil(numel(args.out) / SPLIT_K_REDUCE_KERNEL.threads),
    flops: ELEMENT_FLOPS * splitK * numel(args.out),
  }));
  memory.rewind(mark);
}

function dispatchJobs(
  memory: DeviceMemory,
  kernel: WgslKernel<typeof JOB_PARAMETERS>,
  jobs: MatmulJob[],
  getCost: (job: MatmulJob) => { groups: number; flops: number },
): void {
  const table = new Int32Array(jobs.length * JOB_FIELDS.length);
  let groups = 0;
  let flops = 0;
  jobs.forEach((job, index) => {
    const { left, right, k, out, accumulate, bias, activation } = job.args;
    // prettier-ignore
    const fields = [
      groups, out.rows, out.cols, k, job.splitK, job.partials?.offset ?? NULL_ADDRESS,
      out.offset, accumulate ? 1 : 0,
      bias?.offset ?? NULL_ADDRESS, activation ? ACTIVATION_CODES[activation] : 0,
      left.offset, left.rowStride, left.colStride, right.offset, right.rowStride, right.colStride,
    ];
    table.set(fields, index * JOB_FIELDS.length);
    const cost = getCost(job);
    groups += cost.groups;
    flops += cost.flops;
  });
  memory.queue.dispatch(kernel, groups, { jobs: table, count: jobs.length }, flops);
}
