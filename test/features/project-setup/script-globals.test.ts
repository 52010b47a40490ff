import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";

const BODY = `
const url = new URL("../a b?x=1&x=2&utm=é#top", "https://WWW.Bücher.example:443/docs/v1/");
url.searchParams.delete("utm");
url.searchParams.set("x", "a&b");
url.hash = "";
const query = new URLSearchParams({ b: "1", a: "2 3" });
query.sort();
const loop = { set: new Set([1]) };
loop.self = loop;
const copy = structuredClone(loop);
return JSON.stringify([
  url, url.hostname, [...url.searchParams], String(query), URL.canParse("nope"), atob(btoa("é")),
  new TextDecoder().decode(new TextEncoder().encode("€")), copy !== loop, copy.self === copy, [...copy.set],
]);`;

test("a script's URL and text globals agree with Node's", async () => {
  const workdir = tempDir({ "s.js": `export const meta = { name: "s", description: "d" };${BODY}` });
  const api = await embedded({}, { workdir });
  const { run_id } = await api.call("workflow.run", { workflow: "./s.js" });
  expect(JSON.stringify(await api.call("workflow.wait", { run_id }))).toContain(JSON.stringify(new Function(BODY)()));
});
