// The tools that can reach past the working directory.

import { resolve } from "node:path";
import * as z from "zod";
import { string } from "../../../protocol/common.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { fetchFor } from "../../lib/fetch.ts";
import { awaitCommand } from "../../lib/run-command.ts";
import { workspaceTool } from "../tool.ts";
import { runInBackground } from "./background.ts";
import { withoutMasks } from "./file-view.ts";
import { startShell } from "./start-shell.ts";

const MAX_REDIRECTS = 5;
const FETCH_SECONDS = 30;
const MAX_PAGE_BYTES = 5 * 1024 * 1024;

const shellParams = z.object({
  command: string.min(1),
  timeout_seconds: z.number().positive().max(86_400).default(120),
  background: z.boolean().optional(),
  write: z.boolean().optional(),
  hosts: z.array(string).optional(),
  outside: z.boolean().optional(),
});

const shell = workspaceTool({
  description:
    "Run a shell command in the working directory. It has no input. Give `background` to what must keep running. In the sandbox each command has its own loopback, so run a server and its client in one. If it is blocked, the result says how to ask for more.",
  params: shellParams,
  needs: "ask",
  sandboxed: true,
  async run(args, turn) {
    const command = withoutMasks(args.command);
    const started = await startShell(turn, { ...args, command });
    if ("refusal" in started) return { ok: false, text: started.refusal };
    // It may have made a file of secrets, or printed one that lies deeper than a scan goes.
    const findSecrets = () => {
      turn.session.secrets.scan(turn.workdir);
      for (const word of new Set(command.split(/[\s"'<>|;&=()]+/)))
        turn.session.secrets.addFile(resolve(turn.workdir, word));
    };
    if (args.background) return runInBackground(turn, started, findSecrets);
    const output = await started.explain(await awaitCommand(started.owned, args.timeout_seconds, turn.signal));
    findSecrets();
    return output;
  },
});

async function textOf(response: Response): Promise<string> {
  const type = response.headers.get("content-type") ?? "text/plain";
  if (!/^text\/|json|xml|javascript|yaml/.test(type)) throw new Error(`The address serves ${type}, which is not text.`);
  const decoder = new TextDecoder(/charset="?([\w-]+)/i.exec(type)?.[1]);
  let body = "";
  for await (const chunk of response.body ?? []) {
    body += decoder.decode(chunk, { stream: true });
    if (body.length > MAX_PAGE_BYTES) break;
  }
  return type.includes("html")
    ? (await import("html-to-text")).convert(body, { wordwrap: false, limits: { maxDepth: 200 } })
    : body;
}

const web_fetch = workspaceTool({
  description: "Fetch a web page or a text file over HTTP, and return it as text.",
  params: z.object({ url: z.url({ protocol: /^https?$/ }) }),
  needs: "ask",
  async run(args, turn) {
    let url = new URL(args.url);
    let approvedOrigin = "";
    for (let hop = 0; hop <= MAX_REDIRECTS && /^https?:$/.test(url.protocol); hop++) {
      // Approval for one site doesn't cover wherever it sends us.
      if (url.origin !== approvedOrigin) {
        const decision = await turn.authorize({
          kind: "network",
          subject: url.href,
          description: `Fetch a page from ${url.host}`,
        });
        if (!decision.allowed) return { ok: false, text: decision.reason };
        approvedOrigin = url.origin;
      }
      const signal = AbortSignal.any([turn.signal, AbortSignal.timeout(FETCH_SECONDS * 1000)]);
      const fetch = fetchFor(url.href, turn.env);
      const response = await fetch(url, { redirect: "manual", signal }).catch((error) => {
        throw new Error(`Could not fetch ${url.href}: ${messageOf(error.cause ?? error)}`);
      });
      const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
      if (!location)
        return { ok: response.ok, text: (response.ok ? "" : `HTTP ${response.status}\n`) + (await textOf(response)) };
      await response.body?.cancel();
      url = new URL(location, url);
    }
    throw new Error(`${args.url} redirects too often, or not to a web address.`);
  },
});

export const shellAndWebTools = { shell, web_fetch };
