import { GitMerge, Trash2 } from "lucide-react";
import { useState } from "react";
import { plural } from "../../../../protocol/format/text.ts";
import type { MergeOutcome } from "../../../../protocol/methods/worktrees.ts";
import { call } from "../../lib/connection.ts";
import { createStore, useStore } from "../../lib/store.ts";
import { useSession } from "../../shell/session.ts";
import { Button } from "../../ui/Button.tsx";
import { Code } from "../../ui/Code.tsx";
import { ConfirmButton, Dialog, Field, Form } from "../../ui/Dialog.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Notice } from "../../ui/States.tsx";
import type { Change } from "./links.tsx";

interface Report {
  label: string;
  text: string;
  failed?: boolean;
  check?: MergeOutcome["check"];
}

/** What a merge or a discard came to. It outlives the button, which goes when its worktree does. */
export const reports = createStore<Report[] | undefined>(undefined);

function Reports({ all }: { all: Report[] }) {
  return all.map(({ label, text, failed, check }, i) => (
    <div key={i} className="stack landing-report" role={failed ? "alert" : "status"}>
      <b className="clip">{label}</b>
      <Notice tone={failed ? "bad" : "still"}>{text}</Notice>
      {check && (
        <Fold startOpen={!check.ok} summary={`${check.command} ${check.ok ? "passed" : "failed"}`}>
          <Code>{check.output || "It printed nothing."}</Code>
        </Fold>
      )}
    </div>
  ));
}

export function ReportDialog() {
  const all = useStore(reports);
  if (!all) return undefined;
  return (
    <Dialog title="Result" onClose={() => reports.set(undefined)}>
      <Form submit="Done" onSubmit={async () => reports.set(undefined)}>
        <Reports all={all} />
      </Form>
    </Dialog>
  );
}

function reportOf({ label }: Change, outcome: MergeOutcome | undefined): Report {
  if (!outcome) return { label, text: "Not tried." };
  const { status, commit, landed_on, detail, resolving, check } = outcome;
  const sentences = [
    status === "merged" &&
      `Merged${commit ? ` as \`${commit.slice(0, 7)}\`` : ""}${landed_on ? ` on \`${landed_on}\`` : ""}.`,
    status === "unchanged" && "There was nothing to merge.",
    detail,
    resolving && "Once the agent is done, look at its change and merge again.",
  ];
  return { label, text: sentences.filter(Boolean).join(" "), failed: !["merged", "unchanged"].includes(status), check };
}

interface Props {
  sessionId: string;
  changes: Change[];
}

/** `snapshot` names the diff on screen, and is null until there is one. */
export function MergeButton({ sessionId, changes, snapshot }: Props & { snapshot?: string | null }) {
  const { cwd } = useSession();
  // As they were when the dialog opened, whatever arrives behind it.
  const [asked, setAsked] = useState<{ changes: Change[]; snapshots?: string[] }>();
  const [failure, setFailure] = useState<Report[]>([]);

  async function merge({ message, check, unchecked, branch, resolve }: Record<string, string>) {
    if (!asked) return;
    setFailure([]);
    const { ok, results } = await call("worktree.merge", {
      session_key: sessionId,
      task_ids: asked.changes.map(({ task_id }) => task_id),
      snapshots: asked.snapshots,
      message: message?.trim() || undefined,
      check: unchecked ? false : check?.trim() || undefined,
      branch: branch?.trim() || undefined,
      resolve: Boolean(resolve),
    });
    const all = asked.changes.map((change, i) => reportOf(change, results[i]));
    // If nothing happened, the form stays for another try.
    if (!ok && results.length === 1 && !results[0]?.resolving) return setFailure(all);
    setAsked(undefined);
    reports.set(all);
  }

  function open() {
    setFailure([]);
    setAsked({ changes, snapshots: snapshot ? [snapshot] : undefined });
  }

  const isOne = asked?.changes.length === 1;
  const disabled = snapshot === null || !changes.length || changes.some(({ busy }) => busy);
  return (
    <>
      <Button kind="primary" icon={GitMerge} disabled={disabled} onClick={open}>
        Merge
      </Button>
      {asked && (
        <Dialog
          title={`Merge ${isOne ? "this change" : plural(asked.changes.length, "change")}`}
          onClose={() => setAsked(undefined)}
        >
          <Form submit="Merge" onSubmit={merge}>
            <p>
              {isOne ? "It becomes one commit" : "They land in order, each as one commit checked on top of the last,"}{" "}
              in <code>{cwd}</code>.
            </p>
            {isOne && (
              <Field label="Message">
                <textarea name="message" rows={2} placeholder="Drawn from the task" />
              </Field>
            )}
            <Field label="Check">
              <input name="check" placeholder="The project's mergeCheck, if it has one" spellCheck={false} />
            </Field>
            <Field label="New branch">
              <input name="branch" placeholder="None: the branch that is checked out" spellCheck={false} />
            </Field>
            <label className="line">
              <input type="checkbox" name="unchecked" /> Run no check
            </label>
            <label className="line">
              <input type="checkbox" name="resolve" /> Hand a conflict or a failed check back to the agent
            </label>
            {failure.length > 0 && (
              <div className="stack" ref={bringIntoView}>
                <Reports all={failure} />
              </div>
            )}
          </Form>
        </Dialog>
      )}
    </>
  );
}

const bringIntoView = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" });

export function DiscardButton({ sessionId, changes }: Props) {
  async function discard() {
    const task_ids = changes.map(({ task_id }) => task_id);
    const { results } = await call("worktree.discard", { session_key: sessionId, task_ids });
    reports.set(
      results.map(({ status, detail }, i) => ({
        label: changes[i]?.label ?? "",
        text: detail,
        failed: status === "refused",
      })),
    );
  }
  return (
    <ConfirmButton
      icon={Trash2}
      disabled={!changes.length || changes.some(({ busy }) => busy)}
      question={`Discard ${changes.length === 1 ? "this change" : plural(changes.length, "change")}?`}
      consequence="The worktree is removed, and you are told how to get its work back."
      verb="Discard"
      action={discard}
    >
      Discard
    </ConfirmButton>
  );
}
