// The ways out of a run that has ended: one node done again, or a higher budget.
import { RotateCcw } from "lucide-react";
import { useState } from "react";
import type { Budget } from "../../../../protocol/common.ts";
import type { NodeFile, RunDetail } from "../../../../protocol/views.ts";
import { call } from "../../lib/connection.ts";
import { useQuery } from "../../lib/query.ts";
import { Button } from "../../ui/Button.tsx";
import { Dialog, Field, Form } from "../../ui/Dialog.tsx";
import { Loaded } from "../../ui/States.tsx";

const UNITS: Record<keyof Budget, string> = { tokens: "Tokens", usd: "Dollars", tasks: "Tasks", seconds: "Seconds" };

type Run = RunDetail["run"];

function Caps({ budget }: { budget: Budget | undefined }) {
  return Object.entries(budget ?? {}).map(([unit, cap]) => (
    <Field key={unit} label={`${UNITS[unit as keyof Budget]} in all`}>
      <input name={unit} type="number" min={0} step="any" required defaultValue={cap} />
    </Field>
  ));
}

const capsIn = (fields: Record<string, string>, { budget }: Run): Budget | undefined =>
  budget && Object.fromEntries(Object.keys(budget).map((unit) => [unit, Number(fields[unit])]));

export function RaiseBudget({ run }: { run: Run }) {
  const [isOpen, setOpen] = useState(false);
  async function raise(fields: Record<string, string>) {
    await call("workflow.resume", { run_id: run.id, budget: capsIn(fields, run) });
    setOpen(false);
  }
  return (
    <>
      <Button onClick={() => setOpen(true)}>Raise the budget</Button>
      {isOpen && (
        <Dialog title="Raise the budget" onClose={() => setOpen(false)}>
          <Form submit="Raise and go on" onSubmit={raise}>
            <p className="muted">What the run has already used counts toward each cap.</p>
            <Caps budget={run.budget} />
          </Form>
        </Dialog>
      )}
    </>
  );
}

function RedoForm({ run, node, onDone }: { run: Run; node: NodeFile; onDone(): void }) {
  const params = { run_id: run.id, node: node.node };
  // The caps of a redo are those of the outermost run.
  const isInner = useQuery("workflow.detail", { run_id: run.id }).data?.within;
  const agents = useQuery("subagents.list", { session_key: run.session_id }).data?.rows ?? [];
  const names = new Set([node.subagent, ...agents.filter(({ enabled }) => enabled).map(({ name }) => name)]);
  const hasAgent = !node.sub_run_id && !["workflow", "function", "iterator"].includes(node.subagent);
  return (
    <Loaded query={useQuery("dag.node", params)}>
      {({ node: { prompt = "" } }) => {
        async function redo(fields: Record<string, string>) {
          // A text area gives its own line ends, whatever it was given.
          const isEdited = fields.prompt && fields.prompt !== prompt.replace(/\r\n?/g, "\n");
          await call("workflow.redo", {
            ...params,
            prompt: isEdited ? fields.prompt : undefined,
            agent: fields.agent === node.subagent ? undefined : fields.agent,
            budget: isInner ? undefined : capsIn(fields, run),
          });
          onDone();
        }
        return (
          <Form submit="Redo" onSubmit={redo}>
            <p className="muted">What depends on it runs again too. Files that it changed in place stay as they are.</p>
            {hasAgent && (
              <>
                <Field label="Prompt">
                  <textarea name="prompt" rows={8} defaultValue={prompt} />
                </Field>
                <Field label="Agent">
                  <select name="agent" defaultValue={node.subagent}>
                    {[...names].map((name) => (
                      <option key={name}>{name}</option>
                    ))}
                  </select>
                </Field>
              </>
            )}
            {!isInner && <Caps budget={run.budget} />}
          </Form>
        );
      }}
    </Loaded>
  );
}

export function Redo({ run, node }: { run: Run; node: NodeFile }) {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  return (
    <>
      <Button icon={RotateCcw} onClick={() => setOpen(true)}>
        Redo
      </Button>
      {isOpen && (
        <Dialog title="Redo this node" onClose={close}>
          <RedoForm run={run} node={node} onDone={close} />
        </Dialog>
      )}
    </>
  );
}
