import { readdirSync } from "node:fs";
import { Lexer, walkTokens } from "marked";
import { ROOT, read } from "./files.ts";

function readPage(path) {
  const tokens = [];
  walkTokens(Lexer.lex(read(ROOT, path)), (token) => void tokens.push(token));
  const all = (type) => tokens.filter((token) => token.type === type);
  return {
    path,
    links: [...all("link"), ...all("image")].map(({ href }) => href),
    anchors: all("heading").map(({ text }) =>
      text
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    ),
    spans: all("codespan").map(({ text }) => text),
    blocks: (...languages) => all("code").flatMap(({ lang, text }) => (languages.includes(lang) ? [text] : [])),
  };
}

const paths = readdirSync(`${ROOT}/docs`).flatMap((name) => (name.endsWith(".md") ? [`docs/${name}`] : []));
export const pages = ["README.md", ...paths].map(readPage);
export const page = (name) => pages.find(({ path }) => path === `docs/${name}.md` || path === `${name}.md`);

/** The arguments of each `rookery` command in some shell text. */
export function commandsIn(text) {
  return [...text.replaceAll("\\\n", " ").matchAll(/(?:^|&& )rookery((?: .*)?)$/gm)].map(([, rest]) => {
    const words = rest.match(/(?:'[^']*'|"[^"]*"|[^\s'"])+/g) ?? [];
    const end = words.findIndex((word) => /^[#<>|]/.test(word));
    return words.slice(0, end < 0 ? undefined : end).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
  });
}
