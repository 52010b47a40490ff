// Shell lines that run inside the sandbox, before the command.
import { shellQuote } from "../../lib/shell-quote.ts";

const LOOPBACK = "localhost,127.0.0.1,::1";

const VARIABLES = [
  // The library would send private addresses past its proxy too, where even an allowed one can't be reached.
  `NO_PROXY=${LOOPBACK}`,
  `no_proxy=${LOOPBACK}`,
  "NODE_USE_ENV_PROXY=1",
  // Or every `npm test` would report a blocked connection to the registry.
  "npm_config_update_notifier=false",
  // A folder of a repository is a mount of its own.
  "GIT_DISCOVERY_ACROSS_FILESYSTEM=1",
];

/** Puts one port of the machine's loopback on the private one. The proxy still decides on each connection. */
function forward(socat: string, name: string, port: number): string {
  // Only this variable has the proxy's credentials in the form that socat takes.
  const login = `$(set -- "\${GIT_SSH_COMMAND##*proxyauth=}"; echo "\${1%?}")`;
  const target = `PROXY:127.0.0.1:${name}:${port},proxyport=3128,proxyauth=${login}`;
  const listening = `0100007F:${port.toString(16).toUpperCase().padStart(4, "0")}`;
  return `${shellQuote(socat)} TCP4-LISTEN:${port},bind=127.0.0.1,fork,reuseaddr "${target}" <&- &>/dev/null &
until [[ $(</proc/net/tcp) == *${listening}* ]] || ! kill -0 $! 2>/dev/null; do :; done; disown -a; `;
}

export function prelude(hosts: readonly string[], socat: string): string {
  const forwards = hosts.flatMap((host) => {
    const [, name, port] = /^(localhost|127\.0\.0\.1):(\d+)$/.exec(host) ?? [];
    return name ? forward(socat, name, Number(port)) : [];
  });
  return `export ${VARIABLES.join(" ")}; ${forwards.join("")}`;
}
