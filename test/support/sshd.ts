// A real sshd on loopback, with keys, a config and a home of its own.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { findProgram } from "../../src/agents/find-program.ts";
import { read, tempDir, writeFiles } from "./files.ts";

function program(name) {
  const path = findProgram(name, { PATH: "/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin" }, "/");
  if (!path) throw new Error(`There is no ${name}. Install openssh-server, as .ci/suites/ssh does.`);
  return path;
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export async function startSshd() {
  const [dir, port] = [tempDir(), await freePort()];
  // The tests' PATH is one temporary directory.
  const client = join(process.env.PATH, "ssh");
  if (!existsSync(client)) symlinkSync(program("ssh"), client);
  for (const key of ["host", "user"]) {
    execFileSync(program("ssh-keygen"), ["-q", "-t", "ed25519", "-N", "", "-f", join(dir, key)]);
  }
  writeFiles(dir, {
    known_hosts: `[127.0.0.1]:${port} ${read(dir, "host.pub")}`,
    sshd_config: `ListenAddress 127.0.0.1:${port}
      HostKey ${dir}/host
      AuthorizedKeysFile ${dir}/user.pub
      AuthenticationMethods publickey
      PidFile none
      StrictModes no
      PermitUserRC no
      SetEnv HOME=${dir} PATH=${process.env.PATH}\n`,
    ssh_config: `Host box
      HostName 127.0.0.1
      Port ${port}
      IdentityFile ${dir}/user
      IdentitiesOnly yes
      IdentityAgent none
      UserKnownHostsFile ${dir}/known_hosts
      GlobalKnownHostsFile /dev/null\n`,
    // Many a login prints something.
    ".bashrc": "echo Welcome to the box\n",
  });
  let stop = async () => {};
  async function start() {
    const child = spawn(program("sshd"), ["-D", "-e", "-f", join(dir, "sshd_config")], { env: {} });
    const exited = once(child, "exit");
    let log = "";
    child.stderr.on("data", (chunk) => {
      log += chunk;
    });
    stop = async () => {
      child.kill();
      await exited;
    };
    await expect.poll(() => log).toContain("Server listening");
  }
  onTestFinished(() => stop());
  await start();
  const machine = {
    id: "box",
    ssh: "box",
    ssh_config: join(dir, "ssh_config"),
    jobs_dir: `${dir}/my jobs`,
    max_jobs: 2,
  };
  return { dir, port, machine, start, stop: () => stop() };
}
