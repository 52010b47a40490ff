// A chain of turns as an acpx flow, all on one session.
import { acp, defineFlow } from "acpx/flows";
import { chain } from "../shapes.mjs";

const tasks = chain(20);

export default defineFlow({
  name: "bench",
  startAt: tasks[0].id,
  nodes: Object.fromEntries(
    tasks.map(({ id, parents: [parent] }) => [
      id,
      acp({ prompt: ({ input, outputs }) => outputs[parent] ?? input.text }),
    ]),
  ),
  edges: tasks.slice(1).map(({ id, parents: [from] }) => ({ from, to: id })),
});
