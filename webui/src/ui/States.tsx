import { CircleAlert, Info, type LucideIcon } from "lucide-react";
import { Component, type ReactNode, Suspense } from "react";
import { messageOf } from "../../../protocol/errors.ts";
import { type Query, refreshAll } from "../lib/query.ts";
import { Button } from "./Button.tsx";

export function Empty({ icon: Icon, title, children }: { icon?: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      {Icon && <Icon size={22} strokeWidth={1.5} aria-hidden />}
      <strong>{title}</strong>
      {children && <div>{children}</div>}
    </div>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** The host's messages put commands between backticks. */
export function withCode(text: string): ReactNode {
  return text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? <code key={i}>{part}</code> : part));
}

interface NoticeProps {
  tone?: "still" | "waiting" | "bad";
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone = "still", action, children }: NoticeProps) {
  const Icon = tone === "still" ? Info : CircleAlert;
  return (
    <div className={`notice ${tone}`}>
      <Icon size={14} aria-hidden />
      <div className="grow">{typeof children === "string" ? withCode(children) : children}</div>
      {action}
    </div>
  );
}

export function Failure({ error, retry = refreshAll }: { error: string; retry?: () => void }) {
  return (
    <Empty icon={CircleAlert} title="This could not be shown">
      <p role="alert">{withCode(error)}</p>
      <Button onClick={retry}>Try again</Button>
    </Empty>
  );
}

/** A query's loading and error states, and its children once it has data. */
export function Loaded<Data>({ query, children }: { query: Query<Data>; children: (data: Data) => ReactNode }) {
  if (query.error) return <Failure error={query.error} />;
  return query.data === undefined ? <Loading /> : children(query.data);
}

/** Keeps a part that fails, or that is still being fetched, from taking the page with it. */
export class Boundary extends Component<{ children: ReactNode; fallback?: ReactNode }, { error?: string }> {
  override state: { error?: string } = {};

  static getDerivedStateFromError = (error: unknown) => ({ error: messageOf(error) });

  override render() {
    if (this.state.error) return <Failure error={this.state.error} retry={() => location.reload()} />;
    return <Suspense fallback={this.props.fallback}>{this.props.children}</Suspense>;
  }
}
