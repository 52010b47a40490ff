import { spawn } from "node:child_process";
import type { Socket } from "node:net";

/** Each line replaces the list. Agents end their own commands when their input closes, so they get time for that. */
const SCRIPT = `
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
sleep "$1"
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done
`;

/**
 * Starts a shell that ends the given process groups once this process has died, and returns the way to give them.
 * macOS hides the environment of its own programs, `/bin/bash` among them, so the next host could not find those.
 */
export function startWatchdog(graceSeconds: number): (groups: Iterable<number>) => void {
  const child = spawn("/bin/sh", ["-c", SCRIPT, "rookery-watchdog", String(graceSeconds)], {
    cwd: "/",
    env: { PATH: "/bin:/usr/bin" },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  child.on("error", () => {}).unref();
  const input = child.stdin as Socket;
  input.on("error", () => {}).unref();
  return (groups) => void input.write(`${[...groups].join(" ")}\n`);
}
