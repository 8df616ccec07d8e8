import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { hasSweepEnded, type SweepStatus } from "../../../protocol/api/status.js";
import { fetchJson, useMutation } from "../../data/api-client.js";
import { Notice } from "../../components/page-elements.js";

export function SweepControls({ sweep }: { sweep: SweepStatus }): JSX.Element | null {
  const { name, state } = sweep;
  const { mutate, error, isPending } = useMutation();
  const dialog = useRef<HTMLDialogElement>(null);
  const isCancelled = state === "cancelled";
  if (hasSweepEnded(sweep) && !isCancelled) return null;
  const createHandler = (action: string) => (event: MouseEvent) => {
    // By the second click of a double click, the button may already have the opposite action.
    if (event.detail <= 1) void mutate(() => fetchJson(action, { name }));
  };
  const isResumable = state === "paused" || isCancelled;
  return (
    <>
      <div class="row end controls">
        <button
          class={isResumable ? "primary" : undefined}
          aria-disabled={isPending}
          onClick={createHandler(isResumable ? "resume" : "pause")}
        >
          {isResumable ? "Resume" : "Pause"}
        </button>
        {!isCancelled && <button onClick={() => dialog.current?.showModal()}>Cancel</button>}
      </div>
      <Notice severity="error">{error}</Notice>
      <dialog ref={dialog} class="card" aria-label={`Cancel ${name}?`}>
        <form method="dialog" class="stack">
          <h2>Cancel {name}?</h2>
          <p>Its results and checkpoints are kept, and it can be resumed.</p>
          <div class="row end controls">
            <button>Keep it</button>
            <button class="danger" onClick={createHandler("cancel")}>
              Cancel the sweep
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
