import type { LucideIcon } from "lucide-react";
import { type ComponentProps, type MouseEvent, useState } from "react";
import { act } from "../lib/actions.ts";

interface Props extends ComponentProps<"button"> {
  kind?: "primary" | "plain" | "quiet" | "danger";
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
  /** Work for the host. The button waits for it, a failure is shown, and the page looks again. */
  action?: () => unknown;
}

export function Button({ kind, icon: Icon, label, action, children, className = "", ...rest }: Props) {
  const [waiting, setWaiting] = useState(false);
  async function run({ detail: clicks }: MouseEvent) {
    // A double click's second half may land on another button, which has just moved to where the first one was.
    if (!action || waiting || clicks > 1) return;
    setWaiting(true);
    await act(action);
    setWaiting(false);
  }
  return (
    <button
      type="button"
      className={`button ${kind ?? (children ? "plain" : "quiet")} ${children ? "" : "square"} ${className}`}
      aria-label={label}
      title={label}
      aria-busy={waiting || undefined}
      onClick={run}
      {...rest}
    >
      {Icon && <Icon size={14} aria-hidden />}
      {children}
    </button>
  );
}
