import type { ApprovalRequest } from "../views.ts";
import { oneLine } from "./text.ts";

type Granted = Pick<ApprovalRequest, "kind" | "guarded" | "command">;

const SCOPES: Record<ApprovalRequest["kind"], string> = {
  edit: "every edit of",
  shell: "every run of the command",
  network: "every fetch of",
  tool: "every call of",
  agent: "every start of the agent",
};

/** What `allow_session` covers, for every agent of the session. Cards and the list of grants say it alike. */
export function grantText({ kind, guarded, command }: Granted): string {
  if (kind === "network" && /^https:\/\/[^/]+$/.test(command))
    return `every connection from the sandbox to ${command.slice("https://".length)}`;
  return kind === "edit" && !guarded ? "all edits in the working directory" : `${SCOPES[kind]} ${command}`;
}

/** For a card, which shows the whole command beside it. */
export const briefGrantText = (request: Granted) => grantText({ ...request, command: oneLine(request.command, 80) });
