import { type Command, InvalidArgumentError, Option } from "commander";
import type { Client } from "../../protocol/client.ts";
import type { Budget, Target } from "../../protocol/common.ts";
import { MODES, type Mode, sessionIdOf } from "../../protocol/enums.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { parseTarget } from "../../protocol/target.ts";
import { connectOrStart, insideAgent } from "./host-process.ts";
import { progress } from "./output.ts";
import { newWorkdir, projectLine, visibleLine } from "./project.ts";

export interface Flags {
  json?: boolean;
  session?: string;
  new?: boolean;
}

export interface WorkFlags extends Flags {
  permissions?: Mode;
  budget?: Budget;
  background?: boolean;
}

/** These differ from one shell command to the next, and would keep agents from sharing a process. */
const VOLATILE = /^(_|PWD|OLDPWD|SHLVL|COLUMNS|LINES)$/;

export function environment(): Record<string, string> {
  const kept = Object.entries(process.env).filter(([name]) => !VOLATILE.test(name));
  return Object.fromEntries(kept) as Record<string, string>;
}

/** The latest session of the first of these directories that has any. */
async function latestSession(call: Client["call"], directories: string[], own = false): Promise<string | undefined> {
  for (const workdir of directories) {
    const [latest] = (await call("session.list", { workdir, own, limit: 1 })).sessions;
    if (latest) return latest.id;
  }
}

const FULL_ID = /^[0-9a-z]{10}-[0-9a-z]+$/;

/** Work never starts in the session of an MCP client or an editor, which has a mode and keys of its own. */
export const ownSession = (call: Client["call"], workdir?: string) =>
  latestSession(call, workdir ? [workdir] : projectLine(), true);

/** One command's connection, and the session that it means. */
export class Context<Given extends Flags = Flags> {
  readonly client: Client;
  readonly flags: Given;

  constructor(client: Client, flags: Given) {
    this.client = client;
    this.flags = flags;
  }

  /** The named session, or the user's latest in this project. With none, another client's can be looked at. */
  async findSession(): Promise<string | undefined> {
    const named = this.flags.session ?? (insideAgent ? process.env.ROOKERY_SESSION : undefined);
    return named ?? (await ownSession(this.client.call)) ?? latestSession(this.client.call, visibleLine());
  }

  async existingSession(): Promise<string> {
    const id = await this.findSession();
    if (id) return id;
    throw new RookeryError(
      "session_not_found",
      "This directory has no session yet. `rookery sessions --all` lists the others.",
    );
  }

  /** A session to start work in, made if need be, that has this shell's environment. */
  async workSession(): Promise<string> {
    const { call } = this.client;
    if (insideAgent) return this.existingSession();
    const found = this.flags.new ? undefined : (this.flags.session ?? (await ownSession(call)));
    const { info, session_id } = found
      ? { ...(await call("session.configure", { session_id: found, env: environment() })), session_id: found }
      : await call("session.create", { workdir: newWorkdir(), env: environment() });
    if (!this.flags.session && info.cwd !== process.cwd()) progress(`Working in ${info.cwd}`);
    for (const notice of info.notices) progress(notice, "yellow");
    return session_id;
  }

  /** Where to subscribe from, to see all of the work that is started next. */
  async seqNow(session_key: string): Promise<number> {
    return (await this.client.call("tasks.list", { session_key, id: "" })).seq;
  }

  /** Work that goes on after a restart needs the keys that the host has lost. */
  async shareEnvironment(workId: string): Promise<void> {
    await this.client.call("session.configure", { session_id: sessionIdOf(workId), env: environment() });
  }

  /** The session to look a name up in. A whole id names its own. */
  async sessionFor(name = ""): Promise<string> {
    return FULL_ID.test(name) ? sessionIdOf(name) : this.existingSession();
  }

  async findWork(name: string) {
    return this.client.call("work.find", { session_key: await this.sessionFor(name), name });
  }

  /** The id of a task or run, from any name for it. */
  async fullId(name: string): Promise<string> {
    return (await this.findWork(name)).id;
  }

  /** An instance by its address or the start of that, or by any name for one of its tasks. */
  async instance(name: string): Promise<Target & { session_key: string }> {
    const isAddress = name.includes("/");
    const found =
      name === "host"
        ? undefined
        : await this.findWork(name).catch((error) => {
            // An instance may have had no task yet.
            if (!isAddress || error.kind !== "not_found") throw error;
          });
    if (!found || (isAddress && !`${found.agent}/${found.handle}`.startsWith(name)))
      return { session_key: await this.existingSession(), ...parseTarget(name) };
    const { id, agent, handle } = found;
    if (agent && handle) return { session_key: sessionIdOf(id), agent, handle };
    throw new RookeryError("invalid_params", `${id} has no instance. Give an AGENT/HANDLE.`);
  }

  /** Ids may be typed without their session. */
  async questionId(id: string): Promise<string> {
    return FULL_ID.test(id) ? id : `${await this.existingSession()}-${id}`;
  }
}

/** Makes a command's action from a function of its context and arguments, which may return an exit code. */
export function action<Given extends Flags, Args extends unknown[]>(
  run: (context: Context<Given>, ...args: Args) => Promise<number> | Promise<void>,
) {
  return async function (this: Command): Promise<void> {
    const client = await connectOrStart();
    const context = new Context(client, this.optsWithGlobals<Given & Record<string, unknown>>());
    try {
      process.exitCode = (await run(context, ...(this.processedArgs as Args))) ?? 0;
    } finally {
      client.close();
    }
  };
}

export function positiveNumber(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above 0.");
}

const SCALES: Record<string, [keyof Budget, number]> = {
  "": ["tokens", 1],
  k: ["tokens", 1e3],
  M: ["tokens", 1e6],
  usd: ["usd", 1],
  s: ["seconds", 1],
  m: ["seconds", 60],
  h: ["seconds", 3600],
  tasks: ["tasks", 1],
};

export function parseBudget(text: string): Budget {
  const caps = text.split(",").map((part) => {
    const [, name, amount, suffix = ""] =
      /^\s*(?:(tokens|usd|tasks|seconds)=)?(\d+(?:\.\d+)?)\s*([a-zA-Z]*)\s*$/.exec(part.replace(/^\s*\$/, "usd=")) ??
      [];
    const [unit, scale] = (Object.hasOwn(SCALES, suffix) && SCALES[suffix]) || [];
    // A bare number could be dollars as well as tokens.
    if (!amount || !unit || !scale || (name ? suffix && unit !== name : !suffix)) {
      throw new InvalidArgumentError(
        "Give caps such as 200k (tokens), 2usd, 10m, 50tasks or tokens=5000, with commas between.",
      );
    }
    return [name ?? unit, Number(amount) * scale];
  });
  return Object.fromEntries(caps);
}

export const startsWork = (command: Command) => limitsWork(command.option("--new", "start a new session"));

export function limitsWork(command: Command): Command {
  return command
    .addOption(new Option("--permissions <mode>", "what it may do").choices(MODES))
    .option("--budget <caps>", "for example 200k,2usd,10m,50tasks", parseBudget);
}
