import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { ClusterState } from "../data/cluster-state.js";
import { useLiveFeed, type ConnectionState } from "../data/use-live-feed.js";
import { createHref, useRoute, type RouteProps } from "../data/router.js";
import { useAuthToken, useTokenHandover } from "../data/auth-token.js";
import { Notice, ShellCommand } from "../components/page-elements.js";
import { LoginView } from "../views/login-view.js";
import { NewSweepView } from "../views/new-sweep-view.js";
import { RunView } from "../views/run/run-view.js";
import { SweepsView } from "../views/sweeps/sweeps-view.js";
import { PlaygroundView } from "../views/playground/playground-view.js";
import { WorkersView } from "../views/workers/workers-view.js";

const NAVIGATION_LABELS = { sweeps: "Sweeps", workers: "Workers", try: "Try", new: "New sweep" };
const CONNECTION_LABELS: Record<ConnectionState, string> = {
  connecting: "Connecting",
  live: "Live",
  lost: "Offline",
  refused: "Locked",
};

export function App(): JSX.Element {
  const token = useAuthToken();
  const route = useRoute();
  const { connection, cluster } = useLiveFeed(token);
  useTokenHandover(connection === "live" ? token : undefined);
  const isLocked = connection === "refused";
  const activeView = route.view === "runs" ? "sweeps" : route.view;

  // Reset focus and scroll position on navigation, as a page load would.
  const main = useRef<HTMLElement>(null);
  const viewKey = route.view === "runs" ? route.id : route.view;
  const previousViewKey = useRef(viewKey);
  useEffect(() => {
    if (previousViewKey.current === viewKey) return;
    previousViewKey.current = viewKey;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [viewKey]);

  return (
    <>
      <header class="top">
        <a class="brand" href={createHref("sweeps")}>
          <img src="/dashboard/icon.svg" alt="" width="28" height="28" />
          setnet
        </a>
        {!isLocked && (
          <nav aria-label="Views">
            {Object.entries(NAVIGATION_LABELS).map(([view, name]) => (
              <a href={createHref(view)} aria-current={view === activeView ? "page" : undefined}>
                {name}
              </a>
            ))}
          </nav>
        )}
        <span class={`pill ${connection}`} role="status">
          {CONNECTION_LABELS[connection]}
        </span>
      </header>
      <main ref={main} tabIndex={-1}>
        {connection === "lost" && <OfflineNotice cluster={cluster} />}
        {isLocked ? (
          <LoginView wasRefused={token !== undefined} />
        ) : (
          cluster && <RouteView route={route} cluster={cluster} />
        )}
      </main>
    </>
  );
}

function RouteView({ route, cluster }: RouteProps): JSX.Element {
  switch (route.view) {
    case "workers":
      return <WorkersView cluster={cluster} />;
    case "runs":
      return <RunView key={route.id} cluster={cluster} route={route} />;
    case "try":
      return <PlaygroundView cluster={cluster} route={route} />;
    case "new":
      return <NewSweepView cluster={cluster} />;
    default:
      return <SweepsView cluster={cluster} />;
  }
}

function OfflineNotice({ cluster }: { cluster?: ClusterState }): JSX.Element {
  return (
    <Notice severity="warning" title="The coordinator does not answer">
      {cluster && "This is its last known state. "}The page reconnects by itself.{" "}
      <code>setnet train</code> ends with its sweep. To continue training, repeat the command that
      started it. To browse its results, run{" "}
      <ShellCommand
        words={["setnet", "coordinator", "--out", cluster?.coordinator.directory ?? "DIR"]}
      />
    </Notice>
  );
}
