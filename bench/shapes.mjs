// The graphs that are timed. A task is `{id, parents}`, and comes after its parents in the list.
export const range = (count) => Array.from({ length: count }, (_, i) => i);

const task = (i, parents = []) => ({ id: `n${i}`, parents: parents.map((parent) => `n${parent}`) });

export const chain = (count) => range(count).map((i) => task(i, i ? [i - 1] : []));

/** The join waits for all the others, and reads none of them. */
const fan = (count) => [...range(count).map((i) => task(i)), { ...task(count, range(count)), onlyWaits: true }];

const layers = (depth, width, shift) =>
  range(depth * width).map((i) =>
    task(i, i < width ? [] : [i - width, i - width - (i % width) + ((i + shift) % width)]),
  );

/** Instant tasks, each of which is given its parents' outputs. */
export const SHAPES = {
  "Chain of 200": () => chain(200),
  "Fan-out of 1,000 and a join": () => fan(1000),
  "20 layers of 50, two parents each": () => layers(20, 50, 7),
  "Fan-out of 10,000 and a join": () => fan(10_000),
};

/** Tasks that sleep for their `delay`. */
export const uneven = () => layers(10, 20, 3).map((each, i) => ({ ...each, delay: 10 + ((i * 7919) % 90) }));

export function criticalPath(tasks) {
  const ends = new Map();
  for (const { id, parents, delay } of tasks)
    ends.set(id, delay + Math.max(0, ...parents.map((each) => ends.get(each))));
  return Math.max(...ends.values());
}

/** As `run_subagent_dag` takes them. A sleeper's prompt is its delay. */
export const dagNodes = (tasks, subagent) =>
  tasks.map(({ id, parents, onlyWaits, delay }) => ({
    id,
    subagent,
    depends_on: parents,
    prompt_template: String(
      delay ?? ((!onlyWaits && parents.map((each) => `{{ ${each}.output }}`).join("\n")) || "go"),
    ),
  }));
