/** Serves the assets packed by scripts/build-pages.js. They contain no secrets and need no token. */
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { extname } from "node:path";
import { gunzipSync } from "node:zlib";
import type { FastifyInstance } from "fastify";
import { JOIN_PATH } from "../../protocol/wire/join-link.js";

const MEDIA_TYPES: Record<string, string> = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
  ".txt": "text/plain",
};

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  ...["connect", "style", "img"].map((kind) => `${kind}-src 'self'`),
  ...["base-uri", "form-action", "frame-ancestors"].map((directive) => `${directive} 'none'`),
];

/** A page's other files are served from `/NAME/`. */
const PAGES = [
  {
    name: "join",
    path: JOIN_PATH,
    scripts: ["script-src 'self' 'wasm-unsafe-eval'", "worker-src 'self'"],
  },
  {
    name: "dashboard",
    path: "/",
    scripts: ["script-src 'self'", "require-trusted-types-for 'script'"],
  },
];

const RESPONSE_HEADERS = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  // After an upgrade, a cached worker page would have another build hash and be rejected.
  "cache-control": "no-cache",
  vary: "accept-encoding",
};

export async function registerStaticPages(app: FastifyInstance): Promise<void> {
  const packedPath = createRequire(import.meta.url).resolve("#dist/pages.json");
  const packed: Record<string, Record<string, string>> = JSON.parse(
    await readFile(packedPath, "utf8"),
  );
  for (const { name, path, scripts } of PAGES) {
    const headers = {
      ...RESPONSE_HEADERS,
      "content-security-policy": [...CONTENT_SECURITY_POLICY, ...scripts].join("; "),
    };
    for (const [file, base64] of Object.entries(packed[name])) {
      const gzipped = Buffer.from(base64, "base64");
      // Decompressed once, so that unauthenticated requests allocate nothing.
      let decompressed: Buffer | undefined;
      const url = file === "index.html" ? path : `/${name}/${file}`;
      app.get(url, { config: { access: "anyone" } }, async (request, reply) => {
        reply.headers(headers).type(`${MEDIA_TYPES[extname(file)]}; charset=utf-8`);
        if (!request.headers["accept-encoding"]?.includes("gzip"))
          return (decompressed ??= gunzipSync(gzipped));
        return reply.header("content-encoding", "gzip").send(gzipped);
      });
    }
  }
}
