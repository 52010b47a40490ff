// lowlight marks tokens with classes. Highlighters that write inline styles are refused by the page's policy.
import { common, createLowlight } from "lowlight";
import type { Block } from "./rows.ts";

/** Past this, a block is most likely minified, and would hold up the page. */
const MAX_BLOCK_CHARS = 20_000;

export interface Token {
  text: string;
  className?: string;
}

const lowlight = createLowlight(common);
type Nodes = ReturnType<typeof lowlight.highlight>["children"];

function tokenize({ path, texts }: Block): Token[][] {
  const language = path.split(/[./]/).at(-1) ?? "";
  const code = texts.join("\n");
  if (code.length > MAX_BLOCK_CHARS || !lowlight.registered(language)) return [];
  const lines: Token[][] = [[]];
  function walk(nodes: Nodes, className?: string): void {
    for (const node of nodes) {
      if (node.type === "element") walk(node.children, String(node.properties.className).split(",")[0]);
      if (node.type !== "text") continue;
      for (const [i, text] of node.value.split("\n").entries()) {
        if (i) lines.push([]);
        lines.at(-1)?.push({ text, className });
      }
    }
  }
  walk(lowlight.highlight(language, code).children);
  return lines;
}

const done = new WeakMap<Block, Token[][]>();

/** A list of tokens for each line, or none if the block can't be highlighted. */
export function highlight(block: Block): Token[][] {
  const lines = done.get(block) ?? tokenize(block);
  done.set(block, lines);
  return lines;
}
