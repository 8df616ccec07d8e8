/** A coordinator's bind address, TLS certificate and allowed host names. */
import { X509Certificate } from "node:crypto";
import { isIP, isIPv4, isIPv6 } from "node:net";
import { hostname as machineName, networkInterfaces } from "node:os";
import { InputError } from "../common/errors.js";
import type { ServerAddresses } from "../storage/coordinator-file.js";
import {
  loadOrCreateCertificate,
  readCertificate,
  type TlsCertificate,
} from "../storage/tls-certificate.js";
import { getCertificateFingerprint } from "./certificate-pinning.js";

/** These bind all interfaces, including loopback. */
const WILDCARD_ADDRESSES = ["0.0.0.0", "::"];

export interface ListenConfig {
  host: string;
  /** If set, the port accepts only TLS. */
  certificate?: TlsCertificate;
  /** The origin as seen through a reverse proxy or a forwarded port. */
  publicOrigin?: string;
  /** Whether `name`, a URL's `hostname`, is accepted in the Host header. */
  isAllowedHost(name: string): boolean;
  getAddresses(port: number): ServerAddresses;
}

export async function resolveListenConfig(
  directory: string,
  options: NetworkOptions,
): Promise<ListenConfig> {
  const { tlsCert, tlsKey } = options;
  const host = stripIpv6Brackets(options.host ?? "127.0.0.1").toLowerCase();
  if (!isIP(host) && !/^[\w.-]+$/.test(host)) {
    throw new InputError(
      `--host takes an address or a name of this machine, such as 0.0.0.0, without a port (found "${options.host}").`,
    );
  }
  const publicUrl = options.publicUrl ? parsePublicUrl(options.publicUrl) : undefined;
  const externalHost = WILDCARD_ADDRESSES.includes(host) ? findNetworkAddress() : host;
  const publicHost = publicUrl ? stripIpv6Brackets(publicUrl.hostname) : externalHost;

  let certificate: TlsCertificate | undefined;
  if (tlsCert || tlsKey) certificate = await readCertificate(tlsCert, tlsKey);
  else if (!isLoopbackHost(host))
    certificate = await loadOrCreateCertificate(directory, publicHost);
  const leaf = certificate && new X509Certificate(certificate.cert);
  const localNames = [host, machineName().toLowerCase(), `${machineName().toLowerCase()}.local`];

  return {
    host,
    certificate,
    publicOrigin: publicUrl?.origin,
    isAllowedHost(name) {
      if (isLoopbackHost(name) || name === publicUrl?.hostname) return true;
      if (!leaf) return false;
      // Any IP address is allowed, for NAT: DNS rebinding needs a name.
      return (
        isIP(stripIpv6Brackets(name)) > 0 || localNames.includes(name) || !!leaf.checkHost(name)
      );
    },
    getAddresses(port) {
      const formatOrigin = (name: string): string =>
        `${leaf ? "https" : "http"}://${isIPv6(name) ? `[${name}]` : name}:${port}`;
      return {
        origin: formatOrigin(WILDCARD_ADDRESSES.includes(host) ? "127.0.0.1" : host),
        publicOrigin: publicUrl?.origin ?? formatOrigin(externalHost),
        fingerprint: leaf && getCertificateFingerprint(leaf),
      };
    },
  };
}

function parsePublicUrl(text: string): URL {
  const url = URL.parse(text);
  if (url?.protocol === "https:" && url.href === `${url.origin}/`) return url;
  throw new InputError(
    `--public-url takes an https address without a path, such as https://setnet.example.org (found "${text}").`,
  );
}

/** The first IPv4 address that is neither loopback nor link-local, or else the host name. */
function findNetworkAddress(): string {
  const match = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .find(
      ({ family, internal, address }) =>
        family === "IPv4" && !internal && !address.startsWith("169.254."),
    );
  return match?.address ?? machineName();
}

function stripIpv6Brackets(host: string): string {
  return host.replace(/^\[(.*)\]$/, "$1");
}

export function isLoopbackHost(host: string): boolean {
  return ["localhost", "::1", "[::1]"].includes(host) || (isIPv4(host) && host.startsWith("127."));
}

export interface NetworkOptions {
  /** By default 127.0.0.1. Any address beyond loopback turns on TLS. */
  host?: string;
  /** By default the output directory's previous port if it is free, or else any free port. */
  port?: number;
  /** PEM files. By default, a self-signed certificate stored in the output directory. */
  tlsCert?: string;
  tlsKey?: string;
  /** The external URL, behind a reverse proxy or a forwarded port. */
  publicUrl?: string;
}
