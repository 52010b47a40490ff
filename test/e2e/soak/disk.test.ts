import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { read, tempDir } from "../../support/files.ts";
import { echo, embedded, fn, startHost } from "../../support/hosts.ts";

const node = (id, prompt_template, ...depends_on) => ({ id, subagent: "echo", prompt_template, depends_on });

test("a journal cut at every byte of its last entries opens, finishes its run, and repeats nothing that had ended", async () => {
  const ran = [];
  const config = { agents: [fn("echo", ({ prompt }) => ran.push(prompt) && prompt)] };
  const s = await embedded(config);
  const { run_id } = await s.dag([node("a", "é"), node("b", "{{ a.output }}🐦", "a")]);
  await s.host().close();
  const path = join(s.home, "sessions", s.id, "journal.jsonl");
  const whole = readFileSync(path);
  for (let end = whole.indexOf("\n", whole.indexOf('"type":"run"')) + 1; end <= whole.length; end++) {
    writeFileSync(path, whole.subarray(0, end));
    rmSync(join(s.home, "live.json"));
    const replies =
      whole
        .subarray(0, end)
        .toString()
        .match(/"type":"turn.ended".*\n/g)?.length ?? 0;
    ran.length = 0;
    const host = await startHost(config, { home: s.home });
    expect((await host.call("workflow.wait", { run_id })).run).toMatchObject({ status: "completed", result: "é🐦" });
    expect(ran, `cut at byte ${end}`).toEqual(["é", "é🐦"].slice(replies));
    await host.close();
  }
});

test("on a full disk calls fail and say why, and once there is room all that was acknowledged completes", async () => {
  const home = tempDir();
  // `npm run soak` runs in a mount namespace of its own.
  execFileSync("/bin/mount", ["-t", "tmpfs", "-o", "size=4m", "none", home]);
  onTestFinished(() => execFileSync("/bin/umount", ["--lazy", home]));
  const s = await embedded({ agents: [echo] }, { home });
  const ballast = join(home, "ballast");
  const acknowledged = new Map();
  let refused = 0;
  for (let free = 0; free <= 24; free++) {
    // The disk is filled, and then so many pages of it are given back.
    expect(() => writeFileSync(ballast, Buffer.alloc(4 * 2 ** 20))).toThrow(/ENOSPC/);
    truncateSync(ballast, statSync(ballast).size - free * 4096);
    for (let i = 0; i < 4; i++) {
      const prompt = `${free}.${i} ${"x".repeat(3000)}`;
      await s.spawn("echo", prompt).then(
        ({ task_id }) => acknowledged.set(task_id, prompt),
        (error) =>
          ++refused && expect(error).toMatchObject({ kind: "storage_error", message: expect.stringMatching(/ENOSPC/) }),
      );
    }
    rmSync(ballast);
    if (free % 2) await s.restart();
    for (const [task_id, prompt] of acknowledged) {
      const { output, record_dir } = await s.wait({ task_id });
      expect([output, read(record_dir, "out.md")]).toEqual([prompt, prompt]);
    }
  }
  expect(refused).toBeGreaterThan(0);
  expect(acknowledged.size).toBeGreaterThan(0);
});
