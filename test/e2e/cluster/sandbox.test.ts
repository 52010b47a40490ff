import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { uses } from "../../support/model.ts";
import { hostConfig, journalOf, modelWorker, startNats } from "./support.ts";

test("a worker's commands run unasked in its sandbox, and ask on the host to leave it", async () => {
  const nats = await startNats();
  const bin = tempDir();
  for (const name of ["bwrap", "socat"]) symlinkSync(`/usr/bin/${name}`, join(bin, name));
  const env = { HOME: tempDir({ "private.txt": "the user's diary" }), PATH: `${bin}:${process.env.PATH}` };
  const respond = ({ afterTool, last }) => (afterTool ? last : uses("shell", JSON.parse(last)));
  const { workdir } = await modelWorker(nats, respond, { env });
  const s = await embedded(hostConfig(nats), { session: { permissions: "read-only" } });
  const start = (more?) => s.spawn("agent", JSON.stringify({ command: "touch made; cat ~/private.txt", ...more }));
  expect((await s.wait(await start())).output).toMatch(/Read-only file system.*No such file/s);
  await s.call("session.configure", { permissions: "edit" });
  expect((await s.wait(await start())).output).toContain("No such file");
  expect(existsSync(join(workdir, "made"))).toBe(true);
  expect(journalOf(s, "effect")).toMatchObject([{ sandboxed: true }]);
  const leaving = await start({ outside: true });
  await s.call("approval.respond", { approval_id: (await s.approvals())[0].approval_id, choice: "allow" });
  expect((await s.wait(leaving)).output).toBe("the user's diary");
});
