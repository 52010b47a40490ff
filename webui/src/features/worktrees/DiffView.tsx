import { ChevronDown, ChevronRight } from "lucide-react";
import { Fragment, type ReactNode, useMemo, useRef, useState } from "react";
import { VList, type VListHandle } from "virtua";
import { cut, plural } from "../../../../protocol/format/text.ts";
import { revealed } from "../../lib/format.ts";
import { DiffCounts } from "../../ui/Code.tsx";
import { highlight } from "./highlight.ts";
import { type ChangedFile, changedFiles, type Line, type Row, rowsOf } from "./rows.ts";
import { useToggles } from "./toggles.ts";

const LINE_CHARS_AT_FIRST = 2000;
const SIGNS: Record<string, string> = { added: "+", removed: "−" };

interface Commenting {
  add(line: Line): void;
  /** What to show under a line. */
  under(line: Line): ReactNode;
}

function Text({ line: { block, index } }: { line: Line }) {
  const [whole, setWhole] = useState(false);
  const text = block.texts[index] ?? "";
  if (text.length > LINE_CHARS_AT_FIRST && !whole) {
    return (
      <>
        {revealed(cut(text, LINE_CHARS_AT_FIRST))}
        <button type="button" className="button plain" onClick={() => setWhole(true)}>
          Show {plural(text.length - LINE_CHARS_AT_FIRST, "more character")}
        </button>
      </>
    );
  }
  return (highlight(block)[index] ?? [{ text }]).map((token, i) => (
    <span key={i} className={token.className}>
      {revealed(token.text)}
    </span>
  ));
}

function Cell({ line, isOld, commenting }: { line: Line | undefined; isOld: boolean; commenting?: Commenting }) {
  if (!line) return <div className="cell absent" />;
  const { kind, place, before } = line;
  return (
    <div className={`cell ${kind}`}>
      <button
        type="button"
        disabled={!commenting}
        aria-label={`Comment on ${place.side === "old" ? "removed " : ""}line ${place.line} of ${place.path}`}
        data-line={(isOld && before) || place.line}
        data-sign={SIGNS[kind]}
        onClick={() => commenting?.add(line)}
      />
      <code>
        <Text line={line} />
      </code>
    </div>
  );
}

interface Props {
  diff: string;
  split?: boolean;
  commenting?: Commenting;
  /** Controls to put beside the list of files. */
  children?: ReactNode;
}

export function DiffView({ diff, split = false, commenting, children }: Props) {
  const list = useRef<VListHandle>(null);
  const [folded, fold] = useToggles();
  const [atTop, setAtTop] = useState(0);
  const files = useMemo(() => changedFiles(diff), [diff]);
  const rows = useMemo(
    () => files.flatMap((file): Row[] => [{ file, is: "file" }, ...(folded.has(file.name) ? [] : rowsOf(file, split))]),
    [files, folded, split],
  );
  const options = useMemo(
    () =>
      files.map(({ name }, i) => (
        <option key={i} value={i}>
          {revealed(name)}
        </option>
      )),
    [files],
  );

  function heading({ name, remarks, hunks }: ChangedFile) {
    const Chevron = folded.has(name) ? ChevronRight : ChevronDown;
    return (
      <button type="button" className="line file-heading" aria-expanded={!folded.has(name)} onClick={() => fold(name)}>
        <Chevron size={13} aria-hidden />
        <b className="clip">{revealed(name)}</b>
        <span className="clip grow muted">{revealed(remarks.join(", "))}</span>
        {hunks && <DiffCounts diff={hunks} />}
      </button>
    );
  }

  function render(row: Row) {
    if (row.is === "file") return heading(row.file);
    if (row.is === "note") return <div className="hunk-heading clip">{revealed(row.text)}</div>;
    return (
      <div>
        <div className="cells">
          {row.lines.map((line, i) => (
            <Cell key={i} line={line} isOld={split && !i} commenting={commenting} />
          ))}
        </div>
        {[...new Set(row.lines)].map((line, i) => (
          <Fragment key={i}>{line && commenting?.under(line)}</Fragment>
        ))}
      </div>
    );
  }

  function noteTop(offset: number) {
    const row = rows[list.current?.findItemIndex(offset + 1) ?? 0];
    if (row) setAtTop(files.indexOf(row.file));
  }

  function goTo(index: number) {
    setAtTop(index);
    list.current?.scrollToIndex(rows.findIndex(({ file }) => file === files[index]));
  }

  return (
    <div className="diff-view">
      <div className="line wrap diff-tools">
        {files.length > 1 && (
          <select aria-label="Go to a file" value={atTop} onChange={({ target }) => goTo(Number(target.value))}>
            {options}
          </select>
        )}
        {children}
      </div>
      {files.length ? (
        <VList ref={list} className="diff-rows" data={rows} tabIndex={0} onScroll={noteTop}>
          {render}
        </VList>
      ) : (
        <p className="muted">Nothing has changed.</p>
      )}
    </div>
  );
}
