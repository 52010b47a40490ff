import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { act } from "../lib/actions.ts";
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

function kindsOf(lines: string[]): string[] {
  const isHeader = (i: number) =>
    lines[i]?.startsWith("--- ") && lines[i + 1]?.startsWith("+++ ") && lines[i + 2]?.startsWith("@@");
  return lines.map((line, i) => {
    // A removed line can itself start with "-- ".
    if (isHeader(i) || isHeader(i - 1) || /^(diff|index) /.test(line)) return "file";
    return { "+": "added", "-": "removed", "@": "hunk" }[line.charAt(0)] ?? "";
  });
}

export function DiffCounts({ diff }: { diff: string }) {
  const kinds = kindsOf(diff.split("\n"));
  return (
    <span className="diff-counts">
      <ins>+{kinds.filter((kind) => kind === "added").length}</ins>
      <del>−{kinds.filter((kind) => kind === "removed").length}</del>
    </span>
  );
}

/** A unified diff. */
export function Diff({ diff }: { diff: string }) {
  const [shown, setShown] = useState(LINES_AT_FIRST);
  const lines = diff.trimEnd().split("\n");
  const kinds = kindsOf(lines);
  return (
    <div className="diff">
      {lines.slice(0, shown).map((line, i) => (
        <div key={i} className={kinds[i]}>
          {line || " "}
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
