import { GitFork, Undo2 } from "lucide-react";
import { useEffect, useState } from "react";
import { messageOf, RookeryError } from "../../../../protocol/errors.ts";
import { rewindText } from "../../../../protocol/format/rewind.ts";
import type { RewindPlan } from "../../../../protocol/methods/rewind.ts";
import { HOST_TARGET } from "../../../../protocol/target.ts";
import { call } from "../../lib/connection.ts";
import type { MessageProps } from "../../lib/features.ts";
import { navigate, withInstance } from "../../lib/route.ts";
import { Button } from "../../ui/Button.tsx";
import { Dialog, Field, Form } from "../../ui/Dialog.tsx";
import { Loading, Notice } from "../../ui/States.tsx";
import { AgentField } from "./AgentField.tsx";
import "./rewind.css";

interface Props {
  address: { session_key: string; agent: string; handle: string };
  checkpoint: string;
  close(): void;
}

function Plan({ plan }: { plan: RewindPlan }) {
  return (
    <>
      <p>{rewindText(plan)}</p>
      {plan.files.length + plan.kept.length === 0 && <p>No file changes.</p>}
      <ul className="rewind-files">
        {plan.files.map(({ path, change }) => (
          <li key={path}>
            {change === "delete" ? "Delete" : "Restore"} <code>{path}</code>
          </li>
        ))}
        {plan.kept.map(({ path, reason }) => (
          <li key={path}>
            Left alone: <code>{path}</code> ({reason})
          </li>
        ))}
      </ul>
      {plan.not_undone.map((text) => (
        <small key={text}>{text}</small>
      ))}
    </>
  );
}

function Rewind({ address: { session_key, agent, handle }, checkpoint: to, close }: Props) {
  const address = { session_key, agent, handle };
  const [plan, setPlan] = useState<RewindPlan>();
  const [error, setError] = useState<unknown>();
  const [looks, setLooks] = useState(0);
  // Not a query: what the user is reading must not change under them.
  useEffect(() => {
    call("subagents.instance.rewind", { session_key, agent, handle, to, dry_run: true }).then(setPlan, setError);
  }, [session_key, agent, handle, to, looks]);

  async function stop() {
    await call("subagent.cancel_instance", address);
    setError(undefined);
    setLooks(looks + 1);
  }
  async function rewind() {
    try {
      await call("subagents.instance.rewind", { ...address, to, plan: plan?.plan });
      close();
    } catch (cause) {
      setLooks(looks + 1);
      throw cause;
    }
  }

  if (error instanceof RookeryError && error.kind === "turn_in_progress") {
    return (
      <Form danger submit="Stop it" onSubmit={stop}>
        <p>It has work that has not ended. Stop that first, and then see what the rewind would change.</p>
      </Form>
    );
  }
  if (error) return <Notice tone="bad">{messageOf(error)}</Notice>;
  if (!plan) return <Loading />;
  return (
    <Form submit="Rewind" onSubmit={rewind}>
      <Plan plan={plan} />
    </Form>
  );
}

function Fork({ address, checkpoint: at, close }: Props) {
  async function fork({ agent = "", handle }: Record<string, string>) {
    const into = { agent, handle: handle?.trim() || undefined };
    const { instance } = await call("subagents.instance.fork", { ...address, at, into });
    close();
    navigate(withInstance(instance));
  }
  return (
    <Form submit="Fork" onSubmit={fork}>
      <p>The new instance goes on from here. In a git repository it gets a worktree with the files as they were.</p>
      <AgentField sessionId={address.session_key} initial={address.agent} />
      <Field label="Handle">
        <input name="handle" placeholder="Optional, such as second-try" spellCheck={false} />
      </Field>
    </Form>
  );
}

const ACTIONS = [
  { title: "Rewind to here", icon: Undo2, Body: Rewind },
  { title: "Fork from here", icon: GitFork, Body: Fork },
];

export function MessageActions({ sessionId, target = HOST_TARGET, turn, side }: MessageProps) {
  const [open, setOpen] = useState<(typeof ACTIONS)[number]>();
  const close = () => setOpen(undefined);
  return (
    <div className="message-actions">
      {ACTIONS.map((action) => (
        <Button key={action.title} icon={action.icon} label={action.title} onClick={() => setOpen(action)} />
      ))}
      {open && (
        <Dialog title={open.title} onClose={close}>
          <open.Body address={{ session_key: sessionId, ...target }} checkpoint={`${turn}:${side}`} close={close} />
        </Dialog>
      )}
    </div>
  );
}
