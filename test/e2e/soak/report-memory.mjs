// Loaded into a host, which then answers SIGUSR2 by adding a line with what it holds after a collection.
import { appendFileSync, readdirSync } from "node:fs";

process.on("SIGUSR2", () => {
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  const descriptors = readdirSync("/proc/self/fd").length;
  appendFileSync(process.env.MEMORY_LOG, `${JSON.stringify({ heapUsed, rss, descriptors })}\n`);
});
