import { useState } from "react";
import type { InstanceView, NodeFile, Waiting } from "../../../../protocol/views.ts";
import { call } from "../../lib/connection.ts";
import { navigate, withInstance } from "../../lib/route.ts";
import { Button } from "../../ui/Button.tsx";
import { Dialog, Field, Form } from "../../ui/Dialog.tsx";
import { Notice } from "../../ui/States.tsx";
import { AgentField } from "./AgentField.tsx";

interface Props {
  sessionId: string;
  taskId: string;
  from: string;
  onDone?(): Promise<void>;
}

function HandOver({ sessionId, taskId, from, onDone }: Props) {
  const [asking, setAsking] = useState(false);
  async function send({ agent, message }: Record<string, string>) {
    await call("task.resolve", { task_id: taskId, decision: "continue", agent, message: message || undefined });
    setAsking(false);
    await onDone?.();
  }
  return (
    <p>
      <Button onClick={() => setAsking(true)}>Hand over to another agent</Button>
      {asking && (
        <Dialog title="Hand over" onClose={() => setAsking(false)}>
          <Form submit="Hand over" onSubmit={send}>
            <p>The task keeps its files, permissions and budget. The new agent is told what was done so far.</p>
            <AgentField sessionId={sessionId} except={from} />
            <Field label="Message">
              <input name="message" placeholder="Optional" />
            </Field>
          </Form>
        </Dialog>
      )}
    </p>
  );
}

const canMove = (status: string, waiting: Waiting | undefined) =>
  status === "interrupted" || status === "exception" || waiting?.reason === "quota";

export function InstanceHandOver({ sessionId, instance }: { sessionId: string; instance: InstanceView }) {
  const { taskId, agent, status, waiting, pool } = instance;
  if (!taskId || pool || !canMove(status, waiting)) return null;
  async function follow() {
    const { instances } = await call("subagents.instances", { session_key: sessionId });
    navigate(withInstance(instances.find((each) => each.taskId === taskId)));
  }
  return <HandOver sessionId={sessionId} taskId={taskId} from={agent} onDone={follow} />;
}

export function NodeHandOver({ sessionId, node }: { sessionId: string; node: NodeFile }) {
  const { task_id, sub_run_id, subagent, status, waiting, handed_over_from } = node;
  return (
    <>
      {handed_over_from && (
        <Notice>
          Begun by {handed_over_from.join(", then ")}, and handed over to {subagent}.
        </Notice>
      )}
      {task_id && !sub_run_id && canMove(status, waiting) && (
        <HandOver sessionId={sessionId} taskId={task_id} from={subagent} />
      )}
    </>
  );
}
