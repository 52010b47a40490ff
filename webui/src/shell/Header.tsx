import { Hand, PanelLeft } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { href } from "../lib/route.ts";
import { Button } from "../ui/Button.tsx";
import { useWaiting } from "../waiting/waiting.tsx";
import { drawer } from "./layout.ts";

/** The top of every screen. It also names the browser's tab. */
export function Header({ title, about, children }: { title: string; about?: string; children?: ReactNode }) {
  const { count } = useWaiting();
  useEffect(() => {
    document.title = `${count ? `(${count}) Waiting · ` : ""}${title} · Rookery`;
  }, [count, title]);
  return (
    <header className="bar">
      <Button
        className="opens-sessions"
        icon={PanelLeft}
        label="Show the sessions"
        onClick={() => drawer.set("sessions")}
      />
      <h1 className="clip">{title}</h1>
      <span className="clip grow muted about" title={about}>
        {about}
      </span>
      {count > 0 && (
        <a className="tag waiting" href={href({ view: "waiting" })}>
          <Hand size={12} aria-hidden /> {count} waiting
        </a>
      )}
      {children}
    </header>
  );
}
