import { expect, test } from "vitest";
import { transcriptMarkdown } from "../../../protocol/format/transcript.ts";
import { tempDir, writeFiles } from "../../support/files.ts";
import { embedded, rookery } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

test("export and logs --json have all of a long tool result, and it can't end its fence", async () => {
  const replies = [uses("read_file", { path: "long.md" }), "Read."];
  const model = await mockModel(() => replies.shift());
  const workdir = writeFiles(tempDir(), { "long.md": `${"a line of text\n".repeat(500)}\`\`\`\nthe very end\n` });
  const s = await embedded(model.config, { workdir, listen: { port: 0 } });
  const { task_id } = await s.spawn("general", "Read it", { wait: true });
  await s.restart();
  const markdown = transcriptMarkdown(await s.call("transcript.export", { name: task_id }));
  expect(markdown.match(/a line of text/g)).toHaveLength(500);
  expect(markdown).toMatch(/the very end\n+````\n/);
  expect((await rookery(["logs", task_id, "--json"], { home: s.home, cwd: workdir })).stdout).toContain("the very end");
});
