// What checking a command line against the rules costs, at a usual size and a huge one.
import { allowsCommand, commandDenial } from "../src/core/rules/commands.ts";
import { median, ms, timed } from "./support.mjs";

const patterns = [...Array.from({ length: 49 }, (_, i) => `tool${i} run *`), "npm test *"];

function check(parts) {
  const line = Array.from({ length: parts }, (_, i) => `npm test -- file${i}.ts`).join(" && ");
  if (!allowsCommand(patterns, line) || commandDenial(patterns.slice(0, -1), line)) throw new Error("Wrong ruling.");
}

export default async (report) => {
  report("The first command, which loads the parser", ms(await timed(() => check(1))));
  for (const parts of [3, 1000, 10_000]) {
    const times = [];
    for (let round = 0; round < 5; round++) times.push(await timed(() => check(parts)));
    report(`A line of ${parts} commands, against 50 allow and 49 deny patterns`, ms(median(times)));
  }
};
