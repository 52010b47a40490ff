import type { ReactNode } from "react";

/** A view that scrolls, in a column of readable width. */
export function Page({ children }: { children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it
    <div className="page" tabIndex={0}>
      <div className="page-column">{children}</div>
    </div>
  );
}

interface SectionProps {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Section({ title, about, actions, children }: SectionProps) {
  return (
    <section className="section">
      <header>
        <div className="grow">
          <h2>{title}</h2>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions && <div className="line wrap">{actions}</div>}
      </header>
      {children}
    </section>
  );
}
