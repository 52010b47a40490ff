// Rookery's command line beside acpx's, on the same echo agent.
import { mkdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chain, range } from "../shapes.mjs";
import { CLI, ECHO_AGENT, inTempDir, median, ms } from "../support.mjs";
import { NODE, peerFile, ratio, watch } from "./processes.mjs";

const TEXT = "marigold";
const ROUNDS = 9;
const agent = { ...ECHO_AGENT, command: NODE };

function rookery(home) {
  const run = (...args) => watch([NODE, CLI, ...args], home, TEXT);
  const steps = chain(20).map(({ id, parents: needs }) => ({
    id,
    needs,
    agent: agent.name,
    task: `\${${needs[0] ?? "input"}}`,
  }));
  writeFileSync(join(home, "config.json"), JSON.stringify({ agents: [agent] }));
  writeFileSync(join(home, "chain.json"), JSON.stringify({ name: "chain", steps }));
  return {
    oneShot: () => run("spawn", agent.name, TEXT),
    chain: () => run("workflow", "run", "chain.json", TEXT),
    warmUp: () => run("send", `${agent.name}/warm`, TEXT),
    followUp: () => run("send", `${agent.name}/warm`, TEXT),
    stop: () => watch([NODE, CLI, "stop"], home),
  };
}

function acpx(home) {
  const command = [NODE, peerFile("node_modules/acpx/dist/cli.js")];
  const run = (...args) => watch([...command, ...args], home, TEXT);
  const sessions = (verb) => watch([...command, "sessions", verb], home);
  const config = { defaultAgent: agent.name, agents: { [agent.name]: { argv: [agent.command, ...agent.args] } } };
  mkdirSync(join(home, ".acpx"));
  writeFileSync(join(home, ".acpx", "config.json"), JSON.stringify(config));
  let isWarm = false;
  return {
    oneShot: () => run("exec", TEXT),
    chain: () => run("flow", "run", peerFile("acpx.flow.mjs"), "--input-json", JSON.stringify({ text: TEXT })),
    async warmUp() {
      await sessions("new");
      isWarm = true;
      await run("prompt", TEXT);
    },
    followUp: () => run("prompt", TEXT),
    stop: () => isWarm && sessions("close"),
  };
}

/** In a new home, and with nothing left running. */
const using = (system, work) =>
  inTempDir(async (home) => {
    const commands = system(home);
    try {
      return await work(commands);
    } finally {
      await commands.stop();
    }
  });

const mediansOf = (runs) => ({
  first: median(runs.map(({ first }) => first)),
  exit: median(runs.map(({ exit }) => exit)),
});

/** They take turns, so that all meet the same load. */
async function inTurns(measures, rounds = ROUNDS) {
  const runs = measures.map(() => []);
  for (const _ of range(rounds)) for (const [i, measure] of measures.entries()) runs[i].push(await measure());
  return runs.map(mediansOf);
}

const usingBoth = (work) => using(rookery, (ours) => using(acpx, (theirs) => work([ours, theirs])));

export async function compareCommands(report) {
  const line = (what, [ours, theirs], moment, target) =>
    report(
      what,
      `Rookery ${ms(ours[moment])}, acpx ${ms(theirs[moment])}; ${ratio(theirs[moment], ours[moment], target)}`,
    );
  const inNewHome = (system, command) => () => using(system, (commands) => commands[command]());

  const firstEver = await inTurns([inNewHome(rookery, "oneShot"), inNewHome(acpx, "oneShot")]);
  line("Cold start to first result: CLI, in a new home", firstEver, "first", 2);

  await usingBoth(async (both) => {
    const fromCold = (commands) => () => commands.oneShot().finally(commands.stop);
    await inTurns(both.map(fromCold), 1);
    const [bare, ...cold] = await inTurns([() => watch([NODE, "-e", ""], tmpdir()), ...both.map(fromCold)]);
    line("Cold start to first result: CLI, in a home that was used before", cold, "first", 2);
    report("Starting Node, which that does three times in a row (command, host, agent)", ms(bare.exit));

    for (const { warmUp } of both) await warmUp();
    const warm = await inTurns(both.map(({ followUp }) => followUp));
    line("CLI follow-up to a warm instance, first text", warm, "first", 2);
    line("CLI follow-up to a warm instance, exit", warm, "exit", 8);
  });

  const chains = [...(await inTurns([inNewHome(rookery, "chain")])), ...(await inTurns([inNewHome(acpx, "chain")], 1))];
  line("20 tasks in a row on an echo ACP agent: CLI, from cold", chains, "exit", 50);
}
