/**
 * Detects device loss and rejected commands.
 *
 * WebGPU skips an invalid command without throwing, so a later read returns stale values. The
 * `uncapturederror` event may fire after that read, so error scopes are always open and each read
 * awaits their results.
 */
const ERROR_FILTERS: GPUErrorFilter[] = ["validation", "out-of-memory", "internal"];

/** The engine and all its tensors are unusable. A new engine may work. */
export class GpuDeviceError extends Error {
  override name = "GpuDeviceError";
}

export class DeviceMonitor {
  private readonly failureResolvers = Promise.withResolvers<GpuDeviceError>();
  readonly failed = this.failureResolvers.promise;
  private failure?: GpuDeviceError;
  private closed = false;
  private lastCheck: Promise<unknown> = Promise.resolve();

  constructor(private readonly device: GPUDevice) {
    void device.lost.then(({ message, reason }) =>
      this.recordFailure(`was lost: ${message || reason}`),
    );
    this.pushErrorScopes();
  }

  /** Waits for `work`, and rejects if it or any earlier command failed. */
  async waitAndCheckErrors(work: Promise<unknown>): Promise<void> {
    const scopeChecks = ERROR_FILTERS.map(async () => {
      const error = await this.device.popErrorScope();
      if (error) this.recordFailure(`refused a command: ${error.message}`);
    });
    this.pushErrorScopes();
    const check = Promise.allSettled([work, ...scopeChecks, this.lastCheck]).then((outcomes) => {
      const rejected = outcomes.find((outcome) => outcome.status === "rejected");
      if (rejected) this.recordFailure(`was lost: ${(rejected.reason as Error).message}`);
    });
    this.lastCheck = check;
    await check;
    if (this.failure) throw this.failure;
  }

  /** Later reads reject, but `failed` does not resolve. */
  close(): void {
    this.closed = true;
    this.recordFailure("was disposed");
  }

  private pushErrorScopes(): void {
    for (const filter of ERROR_FILTERS) this.device.pushErrorScope(filter);
  }

  private recordFailure(description: string): void {
    this.failure ??= new GpuDeviceError(`the WebGPU device ${description}`);
    if (!this.closed) this.failureResolvers.resolve(this.failure);
  }
}
