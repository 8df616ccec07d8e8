/** Holds a screen wake lock during work, because phones freeze tabs when the screen is off. */

const isTouchDevice = matchMedia("(pointer: coarse)").matches;
let wakeLock: Promise<WakeLockSentinel | undefined> | undefined;

export function setWakeLock(isRequested: boolean): void {
  if (isRequested && isTouchDevice && !document.hidden) {
    // The browser may reject the request, e.g. in battery saver mode.
    wakeLock ??= navigator.wakeLock?.request().catch(() => undefined);
  } else {
    void wakeLock?.then((sentinel) => sentinel?.release());
    wakeLock = undefined;
  }
}
