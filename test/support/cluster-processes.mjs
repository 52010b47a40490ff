// A real NATS server and real workers on loopback, for the cluster's tests and its benchmark.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const CLI = join(import.meta.dirname, "..", "..", "dist", "cli.js");

/** Debian puts it in /usr/sbin, which not every PATH has. */
export function findNatsServer() {
  const directories = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];
  return directories.map((directory) => join(directory, "nats-server")).find(existsSync);
}

/** Resolves once the program has printed something that matches `ready`. */
async function launch(command, args, options, ready) {
  const child = spawn(command, args, options);
  const exited = once(child, "exit").then(([code, signal]) => code ?? signal);
  let output = "";
  await new Promise((resolve, reject) => {
    for (const pipe of [child.stdout, child.stderr]) {
      pipe.on("data", (chunk) => {
        output += chunk;
        if (ready.test(output)) resolve();
      });
    }
    exited.then((code) => reject(new Error(`Exit ${code}: ${output}`)), reject);
  });
  return {
    pid: child.pid,
    exited,
    output: () => output,
    signal: (name) => child.kill(name),
    /** Two signals, so that a worker cuts off its turns and ends its agents. */
    async end() {
      for (const name of ["SIGCONT", "SIGTERM", "SIGINT"]) child.kill(name);
      await exited;
    },
  };
}

export async function launchNats(program, store, { port = -1, args = ["-js"] } = {}) {
  if (!program) throw new Error("This needs nats-server 2.9 or later: apt-get install nats-server");
  const all = ["-a", "127.0.0.1", "-p", String(port), "-sd", store, ...args];
  const server = await launch(program, all, { env: {} }, /Server is ready/);
  const bound = Number(/client connections on 127\.0\.0\.1:(\d+)/.exec(server.output())[1]);
  return { ...server, port: bound, url: `nats://127.0.0.1:${bound}` };
}

export function launchWorker(args, { cwd, env }) {
  return launch(process.execPath, [CLI, "worker", ...args], { cwd, env }, /serves the pool/);
}
