// What a project's MCP servers cost, with few tools and with many, and reading the end of a small and a large file.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { textLines } from "../src/lib/text-file.ts";
import { inTempDir, median, ms, repeat, withHost } from "./support.mjs";

const SERVER = join(import.meta.dirname, "../test/support/stateful-server.mjs");
const ROUNDS = 3;

export default async function measure(report) {
  for (const count of [10, 1000]) {
    const server = { command: process.execPath, args: [SERVER, "stdio"], env: { PADDING: String(count) } };
    await withHost({ mcpServers: { server } }, async (host) => {
      const times = await repeat(ROUNDS, () => host.call("mcp.list", {}));
      report(`Start, list and close an MCP server of ${count} tools`, ms(median(times)));
    });
  }
  for (const count of [10_000, 1_000_000])
    await inTempDir(async (directory) => {
      const file = join(directory, "log.txt");
      writeFileSync(file, "one line of a log, with a café\n".repeat(count));
      const times = await repeat(ROUNDS, async () => {
        let last;
        for await (const line of textLines(file, file, (text) => text)) last = line;
        last();
      });
      report(`Read the last of ${count} lines`, ms(median(times)));
    });
}
