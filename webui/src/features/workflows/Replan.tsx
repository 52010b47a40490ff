import { useState } from "react";
import { isStuck } from "../../../../protocol/enums.ts";
import type { NodeFile } from "../../../../protocol/views.ts";
import { tell } from "../../lib/actions.ts";
import { call } from "../../lib/connection.ts";
import { navigate } from "../../lib/route.ts";
import { Button } from "../../ui/Button.tsx";
import { Dialog, Field, Form } from "../../ui/Dialog.tsx";

/** The decision that concerns the whole run: to end it, and start other nodes in its place. */
export function Replan({ sessionId, node }: { sessionId: string; node: NodeFile }) {
  const [asking, setAsking] = useState(false);
  const { task_id, subagent } = node;
  if (!task_id || !isStuck(node) || subagent.startsWith("workflow:")) return null;
  const starter = `nodes:\n  - id: ${node.node}-2\n    subagent: ${subagent}\n    permissions: read-only\n    prompt_template: |\n      `;
  const start = async ({ plan = "" }) => {
    const { run_id, notices } = await call("workflow.replan", { task_id, plan });
    if (notices.length) tell(notices.join(" "));
    navigate({ sessionId, view: "runs", path: [run_id] });
  };
  return (
    <div className="line wrap">
      <Button onClick={() => setAsking(true)}>Replan…</Button>
      <small>Stops this run, and starts other nodes in its place.</small>
      {asking && (
        <Dialog title="Replan" onClose={() => setAsking(false)}>
          <Form submit="Stop the run and start these" onSubmit={start}>
            <Field label="New nodes" hint="YAML or JSON. {{ ID.output }} cites a node that this run has completed.">
              <textarea className="workflow-plan" name="plan" rows={12} spellCheck={false} defaultValue={starter} />
            </Field>
          </Form>
        </Dialog>
      )}
    </div>
  );
}
