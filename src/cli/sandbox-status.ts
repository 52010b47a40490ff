import type { RosterRow } from "../../protocol/views.ts";

function binding({ kind, confined, sandboxed }: RosterRow, hasSandbox: boolean): string {
  if (kind === "builtin") return hasSandbox ? "commands run in the sandbox" : "every command asks";
  if (sandboxed) return hasSandbox ? "runs whole in the sandbox" : "needs the sandbox, so it runs only in `full`";
  if (kind === "remote") return "bound on the worker; run `rookery doctor` there";
  return `outside the sandbox, and bound ${confined ? "only by its own permission settings" : "by nothing"}`;
}

/** For `doctor`: whether the sandbox works, and what holds each agent to its mode. */
export function sandboxText(problem: string | undefined, rows: RosterRow[]): string {
  const usable = rows.filter((row) => row.enabled && row.probe_status !== "missing");
  const groups = Map.groupBy(usable, (row) => binding(row, !problem));
  return [
    problem ? `The sandbox is off, so commands ask. ${problem}` : "The sandbox is on.",
    ...[...groups].map(([bound, same]) => `  ${same.map(({ name }) => name).join(", ")}: ${bound}`),
  ].join("\n");
}
