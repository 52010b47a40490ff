import { Compass, KeyRound, Unplug, X } from "lucide-react";
import { useEffect } from "react";
import { toast } from "../lib/actions.ts";
import { connection } from "../lib/connection.ts";
import { viewsOf } from "../lib/features.ts";
import { useQuery } from "../lib/query.ts";
import { type Route, useRoute } from "../lib/route.ts";
import { useStore } from "../lib/store.ts";
import { Button } from "../ui/Button.tsx";
import { Boundary, Empty, Loaded, Loading, withCode } from "../ui/States.tsx";
import { WaitingPage } from "../waiting/Requests.tsx";
import { WaitingProvider } from "../waiting/waiting.tsx";
import { Header } from "./Header.tsx";
import { dialog, drawer } from "./layout.ts";
import { NewSession } from "./NewSession.tsx";
import { SessionScreen } from "./SessionScreen.tsx";
import { Sidebar } from "./Sidebar.tsx";
import { onShortcut, Shortcuts } from "./shortcuts.tsx";
import { Welcome } from "./Welcome.tsx";

function Start({ directory }: { directory: string | undefined }) {
  const latest = useQuery("session.list", { limit: 1 });
  return <Loaded query={latest}>{({ sessions }) => <Welcome directory={directory ?? sessions[0]?.workdir} />}</Loaded>;
}

function HostScreen({ view: id, path, directory }: Route) {
  const view =
    id === "waiting"
      ? { title: "Waiting for you", component: WaitingPage }
      : viewsOf("hostViews").find((each) => each.id === id);
  return (
    <main>
      <Header title={view?.title ?? "Start"} />
      <Boundary key={id} fallback={<Loading />}>
        {view ? (
          <view.component path={path} />
        ) : id ? (
          <Empty icon={Compass} title="There is no such page" />
        ) : (
          <Start directory={directory} />
        )}
      </Boundary>
    </main>
  );
}

function SignedOut() {
  return (
    <main>
      <h1 className="unseen">Rookery</h1>
      <Empty icon={KeyRound} title="Sign in from your terminal">
        <p>
          Run <code>rookery</code> to open the panel, or <code>rookery url</code> for a link. Each link works once.
        </p>
      </Empty>
    </main>
  );
}

function Absence() {
  return (
    <div className="absence waiting" role="status">
      {useStore(connection) === "lost" && (
        <p>
          <Unplug size={14} aria-hidden />
          <span>
            The host is away. Reconnecting… If it has stopped, run <code>rookery serve</code>.
          </span>
        </p>
      )}
    </div>
  );
}

function Toast() {
  const shown = useStore(toast);
  return (
    <div className="toasts" role="status">
      {shown && (
        <div className={`toast ${shown.failed ? "bad" : ""}`}>
          <span>{withCode(shown.text)}</span>
          <Button icon={X} label="Dismiss" onClick={() => toast.set(undefined)} />
        </div>
      )}
    </div>
  );
}

export function App() {
  const route = useRoute();
  const [state, pane, open] = [useStore(connection), useStore(drawer), useStore(dialog)];
  useEffect(() => {
    addEventListener("keydown", onShortcut);
    return () => removeEventListener("keydown", onShortcut);
  }, []);
  if (state === "signed-out") return <SignedOut />;
  return (
    <WaitingProvider>
      <Absence />
      <div className="app" data-drawer={pane}>
        <Sidebar />
        {route.sessionId ? (
          <SessionScreen key={route.sessionId} {...route} sessionId={route.sessionId} />
        ) : (
          <HostScreen {...route} />
        )}
        <button
          type="button"
          className="scrim"
          aria-label="Close the side pane"
          onClick={() => drawer.set(undefined)}
        />
      </div>
      {open === "new-session" && <NewSession />}
      {open === "shortcuts" && <Shortcuts />}
      <Toast />
    </WaitingProvider>
  );
}
