// A host that a test can kill: node pipeline-host.mjs HOME first|second. Its agent "w" notes each prompt in HOME/LIFE.txt.
// In its first life it answers 500 prompts, the odd ones late. In its second it answers all, the even ones late.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createHost } from "rookery";

const [home, life] = process.argv.slice(2);
let calls = 0;

function run({ prompt }) {
  // Some of the first stage hangs too, so that the kill falls inside both.
  if (life === "first" && (/^a\d*[05]$/.test(prompt) || ++calls > 500)) return new Promise(() => {});
  appendFileSync(join(home, `${life}.txt`), `${prompt}\n`);
  const late = Number(/\d+/.exec(prompt)[0]) % 2 === Number(life === "first");
  return sleep(late ? 5 : 0, `${prompt}!`);
}

const agents = [{ name: "w", kind: "function", readOnly: true, run }];
await createHost({
  home,
  config: { agents, models: { workflow: "w" }, limits: { concurrency: 400 } },
  listen: { port: 0 },
});
console.log("ready");
