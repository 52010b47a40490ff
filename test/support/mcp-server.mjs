// An MCP server with a few tools, on stdio or, imported, for an HTTP server of the test's.
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const said = (text) => ({ content: [{ type: "text", text }] });

export function notesServer() {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  server.registerTool("add", { inputSchema: z.object({ a: z.number(), b: z.number() }) }, ({ a, b }) =>
    said(`sum ${a + b}`),
  );
  server.registerTool("note.write", { inputSchema: z.object({ text: z.string() }) }, ({ text }) => {
    appendFileSync("notes.txt", `${text}\n`);
    return said("noted");
  });
  server.registerTool("about", {}, () => said(JSON.stringify({ pid: process.pid, env: process.env })));
  server.registerTool("crash", {}, () => {
    console.error("the disk is on fire");
    process.exit(1);
  });
  const words = z.string().meta({ pattern: "^(\\w+\\s?)+$" });
  server.registerTool(
    "title",
    { inputSchema: z.object({ text: z.string() }), outputSchema: z.object({ text: words }) },
    (given) => ({
      ...said(given.text),
      structuredContent: given,
    }),
  );
  return server;
}

if (process.argv[2] === "stdio") {
  console.log("Notes server, starting up");
  serveStdio(notesServer);
}
