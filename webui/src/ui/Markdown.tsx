// Agents' text becomes React elements, never HTML, so nothing in it can run or load anything.
import { lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { createElement, Fragment, memo, type ReactNode, useMemo } from "react";
import { Code } from "./Code.tsx";

const SAFE_LINK = /^(https?:\/\/|mailto:)/i;

const withoutEntities = (text: string) =>
  text.replace(
    /&#?\w{1,32};/g,
    (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent,
  );

/** Passed as arguments, children need no keys. */
const element = (tag: string | typeof Fragment, props: object | null, tokens: Token[] = []) =>
  createElement(tag, props, ...tokens.map(render));

function link(address: string, text: ReactNode): ReactNode {
  if (!SAFE_LINK.test(address)) return <span title={address}>{text}</span>;
  return (
    <a href={address} title={address} target="_blank" rel="noopener noreferrer">
      {text}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): ReactNode {
  const row = (cells: Tokens.TableCell[]) =>
    createElement(
      "tr",
      null,
      ...cells.map((cell) => element(cell.header ? "th" : "td", { style: { textAlign: cell.align } }, cell.tokens)),
    );
  return (
    <table>
      <thead>{row(header)}</thead>
      {createElement("tbody", null, ...rows.map(row))}
    </table>
  );
}

function render(given: Token): ReactNode {
  const token = given as MarkedToken;
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? element(Fragment, null, token.tokens) : withoutEntities(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return element("p", null, token.tokens);
    case "heading":
      return element(`h${Math.min(token.depth + 1, 6)}`, null, token.tokens);
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return element(token.type, null, token.tokens);
    case "list":
      return token.ordered ? element("ol", { start: token.start }, token.items) : element("ul", null, token.items);
    case "list_item":
      return element("li", null, token.tokens);
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "br":
    case "hr":
      return createElement(token.type);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code>{token.text}</Code>;
    case "table":
      return table(token);
    case "link":
      return link(token.href, element(Fragment, null, token.tokens));
    case "image":
      return link(token.href, `[image: ${token.text || token.href}]`);
    default:
      return "block" in token && token.block ? <p className="verbatim">{token.raw}</p> : token.raw;
  }
}

/** While a reply streams, only its last block changes. */
const Block = memo(
  ({ token }: { token: Token; links: number }) => render(token),
  (before, after) => before.token.raw === after.token.raw && before.links === after.links,
);

function parse(text: string) {
  try {
    return lexer(text, { gfm: true, breaks: true });
  } catch {
    // Nested too deeply.
    return undefined;
  }
}

export function Markdown({ children: text }: { children: string }) {
  const tokens = useMemo(() => parse(text), [text]);
  if (!tokens) return <p className="verbatim">{text}</p>;
  const links = Object.keys(tokens.links).length;
  return (
    <div className="markdown">
      {tokens.map((token, i) => (
        <Block key={i} token={token} links={links} />
      ))}
    </div>
  );
}
