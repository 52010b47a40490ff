// Says what the sandbox kept a command from doing.
import type { CommandResult } from "../../lib/run-command.ts";

const REFUSED_WRITE = /read-only file ?system|EROFS|resource busy|EBUSY|: Is a directory|EISDIR/i;
const REFUSED_OTHER = /not permitted|EPERM|ECONNREFUSED|connection refused|unreachable|EAI_AGAIN|resolve host/i;
const REFUSED_LOCAL = /(?:ECONNREFUSED|failed to connect to|dial tcp) (127\.0\.0\.1|localhost)(?::| port )(\d+)/i;

export interface Blocked {
  what: "host" | "local" | "write" | "guarded" | "other";
  text: string;
}

/** Hosts are known from the proxy. The kernel reports no refused file, so those are told from the output. */
export function blockedBy({ ok, text }: CommandResult, write: boolean, hosts: readonly string[]): Blocked | undefined {
  if (hosts.length) return { what: "host", text: `The sandbox blocked connections to ${hosts.join(", ")}.` };
  if (ok) return undefined;
  if (REFUSED_WRITE.test(text)) {
    return write
      ? {
          what: "guarded",
          text: "The sandbox blocks writes outside the working directory, and to .git and other files that decide what runs later.",
        }
      : { what: "write", text: "The sandbox let this command write only /tmp." };
  }
  const [, name, port] = REFUSED_LOCAL.exec(text) ?? [];
  if (name)
    return { what: "local", text: `The sandbox has its own loopback, where nothing listens on ${name}:${port}.` };
  if (REFUSED_OTHER.test(text) || (/no such file|ENOENT/i.test(text) && /(^|[\s'"])\/(home|root|tmp)\//.test(text)))
    return {
      what: "other",
      text: "The sandbox may be the cause: it hides the home and local services, and each command has its own /tmp and loopback.",
    };
}
