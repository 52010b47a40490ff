import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";

interface Props {
  summary: ReactNode;
  startOpen?: boolean;
  className?: string;
  children: ReactNode;
}

/** A line that opens. What is inside isn't built until then. */
export function Fold({ summary, startOpen = false, className = "", children }: Props) {
  const [open, setOpen] = useState(startOpen);
  return (
    <details className={`fold ${className}`} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight size={13} aria-hidden />
        {summary}
      </summary>
      {open && <div className="fold-body">{children}</div>}
    </details>
  );
}
