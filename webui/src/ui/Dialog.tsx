import { X } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import { createPortal } from "react-dom";
import { messageOf } from "../../../protocol/errors.ts";
import { refreshAll } from "../lib/query.ts";
import { Button } from "./Button.tsx";
import { Notice, withCode } from "./States.tsx";

function show(dialog: HTMLDialogElement | null): void {
  if (dialog && !dialog.open) dialog.showModal();
  dialog?.querySelector<HTMLElement>("input, select, textarea")?.focus();
}

export function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ReactNode }) {
  // Left inside a pane that a narrow window hides, it would block the page unseen.
  return createPortal(
    <dialog ref={show} className="dialog" aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <Button icon={X} label="Close" onClick={(event) => event.currentTarget.closest("dialog")?.close()} />
      </header>
      {children}
    </dialog>,
    document.body,
  );
}

interface FormProps {
  /** Gets each named field's text. If it throws, the form shows why and keeps what was typed. */
  onSubmit(fields: Record<string, string>): Promise<unknown>;
  submit: string;
  danger?: boolean;
  children: ReactNode;
}

export function Form({ onSubmit, submit, danger, children }: FormProps) {
  const [error, setError] = useState<string>();
  const [waiting, setWaiting] = useState(false);
  async function send(form: HTMLFormElement) {
    setError(undefined);
    setWaiting(true);
    await onSubmit(Object.fromEntries(new FormData(form)) as Record<string, string>).catch((cause) =>
      setError(messageOf(cause)),
    );
    setWaiting(false);
    refreshAll();
  }
  return (
    <form
      className="form"
      onSubmit={(event) => {
        event.preventDefault();
        if (!waiting) void send(event.currentTarget);
      }}
    >
      {children}
      {error && (
        <Notice tone="bad">
          <span role="alert">{withCode(error)}</span>
        </Notice>
      )}
      <footer>
        <Button type="submit" kind={danger ? "danger" : "primary"} aria-busy={waiting || undefined}>
          {submit}
        </Button>
      </footer>
    </form>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: ReactNode; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is its child
    <label className="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

interface ConfirmProps extends ComponentProps<typeof Button> {
  question: string;
  consequence: ReactNode;
  verb: string;
  action(): Promise<unknown>;
}

/** A button for what can't be undone. Unless its `kind` is primary, it is taken to destroy something. */
export function ConfirmButton({ question, consequence, verb, action, ...button }: ConfirmProps) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button {...button} onClick={() => setAsking(true)} />
      {asking && (
        <Dialog title={question} onClose={() => setAsking(false)}>
          <Form danger={button.kind !== "primary"} submit={verb} onSubmit={() => action().then(() => setAsking(false))}>
            <p>{consequence}</p>
          </Form>
        </Dialog>
      )}
    </>
  );
}
