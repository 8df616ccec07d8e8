/**
 * The admin token arrives in the URL fragment, and is moved to session storage at once, so that it
 * is not visible on screen. A new tab gets it from an open tab of the same origin over a
 * BroadcastChannel, so it is never in a link, a cookie or persistent storage.
 */
import { useEffect, useState } from "preact/hooks";
import { useHash } from "./router.js";

const STORAGE_KEY = "setnet-admin-token";
const CHANNEL_NAME = "setnet-token-handover";

type TokenMessage = { type: "request" } | { type: "reply"; token: string };

export function getStoredToken(): string | undefined {
  return sessionStorage.getItem(STORAGE_KEY) ?? undefined;
}

export function useAuthToken(): string | undefined {
  useHash();
  const urlToken = new URLSearchParams(location.hash.slice(1)).get("token");
  if (urlToken) {
    sessionStorage.setItem(STORAGE_KEY, urlToken);
    history.replaceState(null, "", location.pathname);
  }
  const token = getStoredToken();
  const [, setReceivedToken] = useState<string>();
  useEffect(() => (token ? undefined : requestToken(setReceivedToken)), [token]);
  return token;
}

/** Stores the reply of another tab. Returns the function that stops listening. */
function requestToken(onToken: (token: string) => void): () => void {
  const channel = new BroadcastChannel(CHANNEL_NAME);
  channel.onmessage = ({ data }: MessageEvent<TokenMessage>) => {
    if (data.type !== "reply") return;
    sessionStorage.setItem(STORAGE_KEY, data.token);
    onToken(data.token);
  };
  channel.postMessage({ type: "request" } satisfies TokenMessage);
  return () => channel.close();
}

/** Replies to new tabs with `token`. Pass it only while the coordinator accepts it. */
export function useTokenHandover(token: string | undefined): void {
  useEffect(() => {
    if (!token) return;
    const channel = new BroadcastChannel(CHANNEL_NAME);
    channel.onmessage = ({ data }: MessageEvent<TokenMessage>) => {
      if (data.type === "request")
        channel.postMessage({ type: "reply", token } satisfies TokenMessage);
    };
    return () => channel.close();
  }, [token]);
}
