// Comments that have not been sent. They outlive a reload, and keep to the diff that they were written on.
import { X } from "lucide-react";
import { useRef, useState } from "react";
import type { LineComment } from "../../../../protocol/methods/review.ts";
import { remember } from "../../lib/store.ts";
import { Button } from "../../ui/Button.tsx";
import type { Line } from "./rows.ts";

interface Draft {
  range: string;
  /** Makes a repeated send harmless. */
  key: string;
  comments: Record<string, LineComment>;
}

const idOf = ({ place }: Line) => `${place.side}:${place.line}:${place.path}`;

export function useDraft(changeId: string) {
  const name = `rookery.review.${changeId}`;
  const [draft, setDraft] = useState<Draft | null>(() => JSON.parse(localStorage.getItem(name) ?? "null"));
  // A row is built anew whenever it comes into sight, and must not take the focus each time.
  const justAdded = useRef("");

  function save(comments: Draft["comments"], range = draft?.range ?? "") {
    const key = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const next = Object.keys(comments).length ? { range, key, comments } : null;
    setDraft(next);
    remember(localStorage, name, next ? JSON.stringify(next) : "");
  }

  function add(line: Line, range: string) {
    justAdded.current = idOf(line);
    save({ [idOf(line)]: { ...line.place, text: "" }, ...draft?.comments }, range);
  }

  function under(line: Line) {
    const id = idOf(line);
    const { [id]: comment, ...others } = draft?.comments ?? {};
    if (!comment) return undefined;
    function focus(field: HTMLTextAreaElement | null) {
      if (!field || justAdded.current !== id) return;
      justAdded.current = "";
      field.focus();
    }
    return (
      <div className="line line-comment">
        <small>
          {comment.side === "old" ? "−" : "+"}
          {comment.line}
        </small>
        <textarea
          ref={focus}
          className="grow"
          rows={2}
          aria-label={`Your comment on line ${comment.line}`}
          placeholder={`What should change in ${comment.side === "old" ? "removed " : ""}line ${comment.line}?`}
          value={comment.text}
          onChange={({ target }) => save({ ...others, [id]: { ...comment, text: target.value } })}
          onKeyDown={({ key }) => key === "Escape" && !comment.text && save(others)}
        />
        <Button icon={X} label="Delete this comment" onClick={() => save(others)} />
      </div>
    );
  }

  const written = Object.values(draft?.comments ?? {}).filter(({ text }) => text.trim());
  return { draft, written, add, under, clear: () => save({}) };
}
