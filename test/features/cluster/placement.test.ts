// What needs a NATS server is in test/e2e/cluster.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { ROOT, tempDir } from "../../support/files.ts";
import { echo, embedded } from "../../support/hosts.ts";

test("NATS's client is loaded only by a host that has a cluster", async () => {
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const program = `import { createRequire } from "node:module";
    import { createHost } from "rookery";
    for (const cluster of [undefined, { nats: "nats://127.0.0.1:${server.address().port}" }]) {
      const host = await createHost({ home: process.argv[1], config: { cluster } });
      await host.call("cluster.status");
      console.log(Object.keys(createRequire(process.cwd()).cache).some((file) => file.includes("@nats-io")));
      await host.close();
    }`;
  const args = ["--input-type=module", "-e", program, tempDir()];
  expect((await promisify(execFile)(process.execPath, args, { cwd: ROOT })).stdout).toBe("false\ntrue\n");
});

test("without a cluster, work for a pool is refused with the fix, and never runs here instead", async () => {
  const s = await embedded({ agents: [echo, { name: "far", pool: "lab" }] });
  await expect(s.spawn("echo", "hi", { pool: "lab" })).rejects.toThrow('Put "cluster"');
  await expect(s.spawn("far", "hi")).rejects.toThrow('Put "cluster"');
  await expect(s.spawn("echo", "hi", { pool: "a.b" })).rejects.toThrow("letters, digits");
  expect((await s.call("tasks.list")).tasks).toEqual([]);
});
