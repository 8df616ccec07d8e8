/**
 * The coordinator's TLS certificate: user-supplied, or self-signed and stored in the output
 * directory.
 */
import { createPrivateKey, createPublicKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import * as z from "zod";
import { getErrorMessage, InputError } from "../common/errors.js";
import { readVersionedJson, writeJson } from "./atomic-files.js";

const FORMAT_VERSION = 1;
export const CERTIFICATE_FILE = "certificate.json";
const DAY_MS = 86_400_000;
/** Apple's systems refuse a certificate that is valid for more than 825 days. */
const VALIDITY_DAYS = 820;
/** Renewal happens only at startup, so this is also the least uptime that a certificate covers. */
const RENEWAL_DAYS = 365;

/** Both in PEM. */
const certificateSchema = z.object({ cert: z.string(), key: z.string() });
export type TlsCertificate = z.infer<typeof certificateSchema>;

const storedSchema = certificateSchema.extend({
  /** The certificates that `cert` has replaced, newest first. All have the same key. */
  previousCerts: z.array(z.string()).default([]),
});

export async function readCertificate(
  certFile?: string,
  keyFile?: string,
): Promise<TlsCertificate> {
  if (!certFile || !keyFile)
    throw new InputError("Give both --tls-cert and --tls-key, or neither.");
  try {
    return validateCertificate({
      cert: await readFile(certFile, "utf8"),
      key: await readFile(keyFile, "utf8"),
    });
  } catch (error) {
    throw new InputError(
      `${certFile} and ${keyFile} must be a certificate and its unencrypted key, in PEM: ${getErrorMessage(error)}`,
    );
  }
}

/**
 * Creates or renews the stored certificate for `hostname` when necessary. A renewal keeps the key, and
 * the returned chain includes the replaced certificates, so join links that pin them stay valid.
 */
export async function loadOrCreateCertificate(
  directory: string,
  hostname: string,
): Promise<TlsCertificate> {
  const path = join(directory, CERTIFICATE_FILE);
  const hint = "Delete it: the next start makes a new certificate, and a new join link.";
  const schema = storedSchema.transform(validateCertificate);
  let stored = await readVersionedJson(path, FORMAT_VERSION, schema, hint);
  if (!stored || needsRenewal(stored.cert)) {
    const previousCerts = stored ? [stored.cert, ...stored.previousCerts] : [];
    stored = { ...(await createSelfSignedCertificate(hostname, stored?.key)), previousCerts };
    await writeJson(path, { format: FORMAT_VERSION, ...stored });
  }
  return { cert: [stored.cert, ...stored.previousCerts].join("\n"), key: stored.key };
}

function needsRenewal(cert: string): boolean {
  const { validFromDate, validToDate } = new X509Certificate(cert);
  const expiry = validToDate.getTime();
  return (
    expiry - Date.now() < RENEWAL_DAYS * DAY_MS ||
    expiry - validFromDate.getTime() > VALIDITY_DAYS * DAY_MS
  );
}

function validateCertificate<Value extends TlsCertificate>(certificate: Value): Value {
  createSecureContext(certificate);
  // OpenSSL accepts an empty file, and a key whose type differs from the certificate's.
  if (!new X509Certificate(certificate.cert).checkPrivateKey(createPrivateKey(certificate.key)))
    throw new Error("the key does not match the certificate");
  return certificate;
}

/** Generates a new key unless `privateKey` is given. */
async function createSelfSignedCertificate(
  hostname: string,
  privateKey?: string,
): Promise<TlsCertificate> {
  const { generate } = await import("selfsigned");
  const altName = isIP(hostname)
    ? ({ type: 7, ip: hostname } as const)
    : ({ type: 2, value: hostname } as const);
  // Other machines' clocks may be behind.
  const notBefore = Date.now() - DAY_MS;
  const generated = await generate([{ name: "commonName", value: "setnet coordinator" }], {
    keyType: "ec",
    algorithm: "sha256",
    keyPair: privateKey
      ? {
          privateKey,
          publicKey: createPublicKey(privateKey).export({ type: "spki", format: "pem" }),
        }
      : undefined,
    notBeforeDate: new Date(notBefore),
    notAfterDate: new Date(notBefore + VALIDITY_DAYS * DAY_MS),
    extensions: [
      { name: "basicConstraints", cA: false },
      { name: "extKeyUsage", serverAuth: true },
      { name: "subjectAltName", altNames: [altName] },
    ],
  });
  return { cert: generated.cert, key: generated.private };
}
