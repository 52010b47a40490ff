import { Check, Copy } from "lucide-react";
import { useMemo, useState } from "react";
import { act } from "../lib/actions.ts";
import { diffLines } from "../lib/diffs.ts";
import { revealed } from "../lib/format.ts";
import { Button } from "./Button.tsx";

const LINES_AT_FIRST = 400;

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  const [copied, setCopied] = useState(false);
  const copy = () => act(() => navigator.clipboard.writeText(text).then(() => setCopied(true)));
  return <Button icon={copied ? Check : Copy} label={label} onClick={copy} onBlur={() => setCopied(false)} />;
}

/** Text exactly as it is. */
export function Code({ children }: { children: string }) {
  return (
    <div className="code">
      <pre>{children}</pre>
      <CopyButton text={children} />
    </div>
  );
}

export function DiffCounts({ diff }: { diff: string }) {
  const lines = useMemo(() => diffLines(diff), [diff]);
  return (
    <span className="diff-counts">
      <ins>+{lines.filter(({ kind }) => kind === "added").length}</ins>
      <del>−{lines.filter(({ kind }) => kind === "removed").length}</del>
    </span>
  );
}

/** A unified diff. */
export function Diff({ diff }: { diff: string }) {
  const [shown, setShown] = useState(LINES_AT_FIRST);
  const lines = useMemo(() => diffLines(diff), [diff]);
  return (
    <div className="diff">
      {lines.slice(0, shown).map(({ kind, number, text }, i) => (
        <div key={i} className={kind} data-line={number}>
          {revealed(text) || " "}
        </div>
      ))}
      {lines.length > shown && (
        <Button kind="quiet" onClick={() => setShown(shown * 4)}>
          Show more ({lines.length - shown} lines are left)
        </Button>
      )}
    </div>
  );
}
