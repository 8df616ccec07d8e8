/** A discrete-event clock. Events with equal times run in FIFO order. */
export class SimulatedClock {
  now = 0;
  /** Sorted by descending time. */
  #events = [];

  at(time, action) {
    const events = this.#events;
    let [low, high] = [0, events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (events[middle].time > time) low = middle + 1;
      else high = middle;
    }
    events.splice(low, 0, { time, action });
  }

  after(ms, action) {
    this.at(this.now + ms, action);
  }

  advance() {
    const { time, action } = this.#events.pop();
    this.now = Math.max(this.now, time);
    action();
  }
}
