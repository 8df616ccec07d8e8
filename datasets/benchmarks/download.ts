import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { InputError } from "../../common/errors.js";
import type { PinnedFile } from "./definition.js";

/** Per URL, from connection to last byte. Extended for large files to allow `MIN_BYTES_PER_MS`. */
const TIMEOUT_MS = 20_000;
const MIN_BYTES_PER_MS = 100;

export interface DownloadOptions {
  /** Base URL of a copy of the data directory, used instead of the pinned URLs. */
  mirror?: string;
  timeoutMs?: number;
}

export function matchesPinnedHash(source: PinnedFile, bytes: Uint8Array): boolean {
  if ("sha256" in source) return createHash("sha256").update(bytes).digest("hex") === source.sha256;
  const blob = createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes);
  return blob.digest("hex") === source.gitBlobSha1;
}

/** Downloads `source` into `directory` if needed. A mismatching file is kept as `NAME.replaced`. */
export async function ensureDownloaded(
  source: PinnedFile,
  directory: string,
  options: DownloadOptions,
): Promise<void> {
  const path = join(directory, source.file);
  const existing = await readFile(path).catch(() => undefined);
  if (existing && matchesPinnedHash(source, existing)) return;
  const bytes = await downloadFile(source, options);
  const temporary = `${path}.${randomUUID()}.tmp`;
  try {
    await mkdir(dirname(path), { recursive: true });
    if (existing) await writeFile(`${path}.replaced`, existing);
    await writeFile(temporary, bytes);
    await rename(temporary, path);
  } catch (error) {
    throw new InputError(
      `Cannot write ${path} (${getCauseMessage(error)}). Choose another directory with --data-dir.`,
    );
  }
}

async function downloadFile(source: PinnedFile, options: DownloadOptions): Promise<Uint8Array> {
  const transferTimeoutMs = Math.ceil(source.bytes / MIN_BYTES_PER_MS);
  const { mirror, timeoutMs = Math.max(TIMEOUT_MS, transferTimeoutMs) } = options;
  const urls = mirror ? [`${mirror.replace(/\/$/, "")}/${source.file}`] : source.urls;
  const reasons = new Set<string>();
  for (const url of urls) {
    try {
      return await downloadFromUrl(url, source, timeoutMs);
    } catch (error) {
      reasons.add(getCauseMessage(error));
    }
  }
  throw new InputError(
    `Cannot download ${source.file} (${[...reasons].join("; ")}). Check the network and HTTPS_PROXY, or run ` +
      "`setnet data fetch DATASET --data-dir DIR` on a machine that has one, copy DIR here, and name it " +
      "with --data-dir or SETNET_DATA_DIR.",
  );
}

async function downloadFromUrl(
  url: string,
  source: PinnedFile,
  timeoutMs: number,
): Promise<Uint8Array> {
  // Imported lazily, since most commands download nothing.
  const { EnvHttpProxyAgent, fetch } = await import("undici");
  // Not the global dispatcher, so that no request with a token goes through a proxy.
  const dispatcher = new EnvHttpProxyAgent();
  const response = await fetch(url, { dispatcher, signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > source.bytes) break;
  }
  const bytes = Buffer.concat(chunks);
  if (matchesPinnedHash(source, bytes)) return bytes;
  throw new Error(`its ${"sha256" in source ? "SHA-256" : "SHA-1"} is not the pinned one`);
}

/** `fetch` reports only "fetch failed"; the reason is in the innermost `cause`. */
function getCauseMessage(error: unknown): string {
  const { message, code, cause } = error as NodeJS.ErrnoException;
  return cause ? getCauseMessage(cause) : message || String(code);
}
