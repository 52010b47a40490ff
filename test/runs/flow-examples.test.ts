import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { lines, ROOT, tempDir } from "../support/files.ts";
import { claimProject, flowHost } from "../support/flows.ts";
import { mockModel } from "../support/model.ts";

const claim = "claims/1042/claim.json";
const VERDICT = { supports_claim: true, reason: "It all fits." };
const base64 = (name) => readFileSync(join(ROOT, "examples/claim-review/claims/1042", name)).toString("base64");
const FILES = ["door.png", "side.png", "estimate.pdf"];
const filesIn = (sent) => FILES.filter((name) => JSON.stringify(sent).includes(base64(name)));

async function claims(config) {
  const s = await flowHost(config, { workdir: claimProject() });
  await s.trust();
  return s;
}

test("the claim review: the photos and the brief reach the inspector, and the parent gets the verdict", async () => {
  const model = await mockModel(() => `I looked closely.\n\`\`\`json\n${JSON.stringify(VERDICT)}\n\`\`\``);
  const s = await claims(model.config);
  const run = await s.runNamed("claim-review", { args: { claim } });
  expect(run.error ?? run.result).toEqual({ claim: 1042, decision: "pay", payout: 930 });

  expect(model.requests).toHaveLength(1);
  const [{ messages, all, tools }] = model.requests;
  expect(messages[0].content.filter(({ type }) => type === "image_url").map((part) => part.image_url.url)).toEqual([
    `data:image/png;base64,${base64("door.png")}`,
    `data:image/png;base64,${base64("side.png")}`,
  ]);
  expect(all).toContain("reported_incident");
  expect(all).not.toMatch(/P-77310|1180/);
  expect(tools).toEqual([]);

  const nodes = await s.nodes(run.id);
  expect(nodes.map(({ node }) => node)).toEqual(["load_claim", "photo_review", "decide"]);
  expect((await s.call("dag.node", { run_id: run.id, node: "decide" })).node.output).toContain('"payout": 930');
  expect((await s.waitFor(nodes[1].task_id)).result).toEqual(VERDICT);
  expect((await s.nodes(nodes[1].task_id)).map(({ node }) => node)).toEqual(["brief", "photos", "photo_inspector"]);
});

test("one agent, one sub-workflow: each call carries only what its agent needs", async () => {
  const model = await mockModel(({ system }) => (system.includes("letter") ? "Dear holder" : JSON.stringify(VERDICT)));
  const s = await claims(model.config);
  const run = await s.runNamed("full-review", { args: { claim, language: "Welsh" } });
  expect(run.error ?? run.result).toBe("Dear holder");
  const seen = model.requests.map(({ system, messages, all }) => ({
    role: /Your role: (.*)/.exec(system)[1],
    files: filesIn(messages),
    words: ["reported_incident", "claimed_amount", "P-77310", "door.png", VERDICT.reason].filter((word) =>
      all.includes(word),
    ),
  }));
  expect(seen).toEqual([
    { role: "Damage inspector", files: ["door.png", "side.png"], words: ["reported_incident", "door.png"] },
    { role: "Cost auditor", files: ["estimate.pdf"], words: ["claimed_amount"] },
    { role: "Claims correspondent", files: [], words: [VERDICT.reason] },
  ]);
  expect(model.requests[2].system).toContain("in Welsh");
});

test("a doubt is referred without a letter", async () => {
  const model = await mockModel(() => JSON.stringify({ supports_claim: null, reason: "Too dark." }));
  const s = await claims(model.config);
  const run = await s.runNamed("full-review", { args: { claim, language: "Welsh" } });
  expect(run.result).toEqual({ claim: 1042, decision: "refer", doubts: ["Too dark.", "Too dark."] });
  expect(model.requests).toHaveLength(2);
});

test("an ACP agent gets the same files as content blocks", async () => {
  const log = join(tempDir(), "prompts");
  const args = [join(ROOT, "test/support/looking-agent.mjs"), log, JSON.stringify(VERDICT)];
  const agents = [{ name: "looker", kind: "acp", command: process.execPath, args, readOnly: true }];
  const s = await claims({ agents, defaultAgent: "looker" });
  const run = await s.runNamed("full-review", { args: { claim, language: "Welsh" } });
  expect(run.error ?? run.status).toBe("completed");
  const prompts = lines(log).map((prompt) => JSON.parse(prompt));
  expect(prompts.map(filesIn)).toEqual([["door.png", "side.png"], ["estimate.pdf"], []]);
  expect(prompts.map((blocks) => blocks.map(({ type }) => type).filter((type) => type !== "text"))).toEqual([
    ["image", "image"],
    ["resource"],
    [],
  ]);
  expect(prompts[0][0].text).toContain("Damage inspector");
});
