import { readServeFile, resolveHome } from "../../protocol/serve-file.ts";
import { processIdentity } from "../../records/lock.ts";

/** The pid of the home's last host, if it ended without shutting down. One that shuts down removes `serve.json`. */
export function deadHostPid(): number | undefined {
  try {
    const { pid } = readServeFile(resolveHome());
    return processIdentity(pid) ? undefined : pid;
  } catch {
    return undefined;
  }
}
