/**
 * Entry point of the join page: starts the Web Worker, forwards the controls, renders its events.
 */
import { parseJoinLink } from "../../protocol/wire/join-link.js";
import type { PageCommand, ThreadEvent } from "../thread-messages.js";
import { loadState, saveState } from "./session-state.js";
import { setWakeLock } from "./wake-lock.js";
import { PageState } from "./page-state.js";
import { renderPage, getElement } from "./render.js";

const RENDER_INTERVAL_MS = 500;

const getTimeSeconds = (): number => performance.now() / 1000;
const pageState = new PageState(loadState());
const dutyCycleSlider = getElement<HTMLInputElement>("effort");
const worker = new Worker(new URL("thread.js", import.meta.url), { type: "module" });
const sendCommand = (command: PageCommand): void => worker.postMessage(command);

function refreshPage(): void {
  saveState(pageState.session);
  setWakeLock(pageState.getPhase(getTimeSeconds()) === "working");
  renderPage(pageState, getTimeSeconds());
}

function handleThreadEvent(event: ThreadEvent): void {
  pageState.applyEvent(event, getTimeSeconds());
  if (event.type === "failed") void reloadIfOutdated();
  // Task events can arrive hundreds of times a second, so only the timer renders them.
  if (!event.type.startsWith("task-")) refreshPage();
}

function setWorkerRunning(isRunning: boolean): void {
  if (isRunning && !parseJoinLink(location.href)) {
    const reason = "This link has no token. Open all of the link that `setnet status` prints.";
    return handleThreadEvent({ type: "failed", reason });
  }
  pageState.setRunning(isRunning);
  sendCommand(isRunning ? { type: "start", link: location.href } : { type: "stop" });
  refreshPage();
}

function applyDutyCycle(): void {
  pageState.session.effortPercent = dutyCycleSlider.valueAsNumber;
  sendCommand({ type: "set-duty-cycle", dutyCycle: dutyCycleSlider.valueAsNumber / 100 });
  refreshPage();
}

/** Reloads the page if the coordinator restarted with another build, which rejects this one. */
async function reloadIfOutdated(): Promise<void> {
  const response = await fetch(new URL("build.txt", import.meta.url)).catch(() => undefined);
  if (response?.ok && (await response.text()) !== BUILD_HASH) location.reload();
}

worker.onmessage = ({ data }: MessageEvent<ThreadEvent>) => handleThreadEvent(data);
worker.onerror = ({ message = "its code did not load" }) =>
  handleThreadEvent({ type: "failed", reason: `The worker crashed: ${message}. Reload the page.` });
getElement("toggle").onclick = () => setWorkerRunning(!pageState.isRunning);
dutyCycleSlider.oninput = applyDutyCycle;
// Pasting a link that differs only in its token loads no new page.
addEventListener("hashchange", () => setWorkerRunning(true));
document.addEventListener("visibilitychange", refreshPage);
setInterval(refreshPage, RENDER_INTERVAL_MS);

dutyCycleSlider.valueAsNumber = pageState.session.effortPercent;
applyDutyCycle();
if (!pageState.session.stopped) setWorkerRunning(true);
