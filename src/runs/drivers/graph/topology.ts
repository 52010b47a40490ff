import { suggest } from "../../../../protocol/format/text.ts";

export interface Linked {
  id: string;
  dependsOn?: string[];
}

/** Suggestions compare against every id, so only so many problems get one. */
const MAX_SUGGESTIONS = 10;
const MAX_IN_CYCLE = 12;

/** A graph's edges by index. Everything here is iterative and linear, since a chain can be 10,000 long. */
export class Topology {
  readonly index = new Map<string, number>();
  readonly parents: number[][] = [];
  readonly children: number[][] = [];
  /** Each with the index of the node that has it. */
  readonly problems: { node: number; message: string; ofId?: boolean }[] = [];
  readonly #nodes: readonly Linked[];
  readonly #order: number[] = [];

  constructor(nodes: readonly Linked[]) {
    this.#nodes = nodes;
    nodes.forEach(({ id }, i) => {
      if (this.index.has(id)) this.problems.push({ node: i, message: "this id is used twice.", ofId: true });
      else this.index.set(id, i);
      this.children.push([]);
    });
    nodes.forEach(({ dependsOn = [] }, i) => {
      const parents: number[] = [];
      for (const id of dependsOn.length > 1 ? new Set(dependsOn) : dependsOn) {
        const parent = this.index.get(id);
        if (parent === undefined) {
          const hint = this.problems.length < MAX_SUGGESTIONS ? ` ${suggest(id, this.index.keys())}` : "";
          this.problems.push({ node: i, message: `it depends on "${id}", which is not in the graph.${hint}` });
        } else {
          parents.push(parent);
          this.children[parent]?.push(i);
        }
      }
      this.parents.push(parents);
    });
    this.#sort();
  }

  /** Of these [node, other] pairs, those in which `other` is no ancestor of `node`. */
  withoutAncestry<Pair extends readonly [number, number, ...unknown[]]>(pairs: readonly Pair[]): Pair[] {
    const direct = new Map<number, Set<number>>();
    const distant = pairs.filter(([node, other]) => {
      const parents = this.parents[node] ?? [];
      if (parents.length <= 8) return !parents.includes(other);
      return !direct.getOrInsertComputed(node, () => new Set(parents)).has(other);
    });
    if (!distant.length || this.#order.length < this.#nodes.length) return [];
    // One pass carries a bit for each cited node down all the edges.
    const bits = new Map([...new Set(distant.map(([, other]) => other))].map((other, bit) => [other, bit]));
    const words = Math.ceil(bits.size / 32);
    const above = new Uint32Array(words * this.#nodes.length);
    const set = (at: number, value: number) => {
      above[at] = (above[at] ?? 0) | value;
    };
    for (const node of this.#order) {
      for (const parent of this.parents[node] ?? []) {
        for (let word = 0; word < words; word++) set(node * words + word, above[parent * words + word] ?? 0);
        const bit = bits.get(parent);
        if (bit !== undefined) set(node * words + (bit >> 5), 1 << bit);
      }
    }
    return distant.filter(([node, other]) => {
      const bit = bits.get(other) ?? 0;
      return !((above[node * words + (bit >> 5)] ?? 0) & (1 << bit));
    });
  }

  #sort(): void {
    const waiting = this.parents.map((parents) => parents.length);
    for (const [i, count] of waiting.entries()) if (!count) this.#order.push(i);
    for (const node of this.#order) {
      for (const child of this.children[node] ?? []) if (--(waiting[child] as number) === 0) this.#order.push(child);
    }
    // Every node that still waits has a parent that does, so going up from one must come round.
    const path = new Map<number, number>();
    let node = waiting.findIndex(Boolean);
    if (node < 0) return;
    while (!path.has(node)) {
      path.set(node, path.size);
      node = this.parents[node]?.find((parent) => waiting[parent]) ?? node;
    }
    const cycle = [...[...path.keys()].slice(path.get(node)), node].map((i) => this.#nodes[i]?.id);
    const shown = cycle.length > MAX_IN_CYCLE ? [...cycle.slice(0, MAX_IN_CYCLE - 2), "…", cycle.at(-1)] : cycle;
    this.problems.push({ node, message: `its dependencies form a cycle: ${shown.join(" → ")}.` });
  }
}
