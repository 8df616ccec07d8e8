import { zipSync } from "fflate";
import type { JSX } from "preact";
import { MODEL_CONFIG_FILE, WEIGHTS_FILE } from "../../../storage/model-file-names.js";
import type { RunStatus } from "../../../protocol/api/status.js";
import { fetchApi, useMutation } from "../../data/api-client.js";
import { Notice } from "../../components/page-elements.js";

/** Time for the browser to start the download before the object URL is revoked. */
const OBJECT_URL_LIFETIME_MS = 60_000;

export function DownloadButton({ run }: { run: RunStatus }): JSX.Element {
  const { mutate, error, isPending } = useMutation();
  return (
    <>
      <button
        type="button"
        aria-disabled={isPending}
        onClick={() => mutate(() => downloadModel(run))}
      >
        Download the model
      </button>
      <Notice severity="error">{error}</Notice>
    </>
  );
}

/** Fetches the model's files and zips them in the page: a plain link cannot send the token. */
async function downloadModel({ id, dataset, labeled, method, seed }: RunStatus): Promise<void> {
  const directory = `${dataset}-${labeled}-${method}-seed${seed}`;
  const files: Record<string, Uint8Array> = {};
  for (const name of [MODEL_CONFIG_FILE, WEIGHTS_FILE]) {
    const response = await fetchApi(`runs/${id}/model/${name}`);
    files[`${directory}/${name}`] = new Uint8Array(await response.arrayBuffer());
  }
  const zip = zipSync(files, { level: 0 }) as Uint8Array<ArrayBuffer>;
  const href = URL.createObjectURL(new Blob([zip], { type: "application/zip" }));
  Object.assign(document.createElement("a"), { href, download: `${directory}.zip` }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
}
