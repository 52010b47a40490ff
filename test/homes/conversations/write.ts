// Writes VERSION.jsonl beside this file: a home with one conversation on each API, which holds every kind of part.
//   node test/homes/conversations/write.ts BUILT_CHECKOUT_OF_THE_RELEASE
// The lines are as in ../VERSION.jsonl. Never rewrite an older file.
import { once } from "node:events";
import { mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { LLMock } from "@copilotkit/aimock";

const { createHost } = await import(pathToFileURL(join(process.argv[2] ?? ".", "dist", "host.js")).href);

const FILES = {
  "dot.png": Buffer.from(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
    "base64",
  ),
  "paper.pdf": Buffer.from("%PDF-1.4\n%\xe2\xe3\xcf\xd3\n%%EOF\n", "latin1"),
  "attached.txt": "An attached text.",
  "notes.txt": "Rooks nest together.",
};

const root = join(realpathSync("/tmp"), "rookery-fixture");
mkdirSync(root);
const [home, workdir] = [join(root, "home"), join(root, "project")];
mkdirSync(workdir);
for (const [name, bytes] of Object.entries(FILES)) writeFileSync(join(workdir, name), bytes);

const model = new LLMock({ port: 0, host: "127.0.0.1" });
const read = (path: string, id: string) => ({ name: "read_file", arguments: JSON.stringify({ path }), id });
model.addFixture({
  match: { predicate: () => true },
  response: ({ messages }) =>
    messages.some(({ role }) => role === "tool")
      ? { content: "They nest together." }
      : {
          reasoning: "The notes will say.",
          reasoningSignature: "SIGNED",
          redactedThinking: ["REDACTED"],
          toolCalls: [read("notes.txt", "call_found"), read("missing.txt", "call_missing")],
        },
});
const url = await model.start();

// aimock signs nothing for Gemini, which puts its signature on the first call of a reply.
const gemini = createServer(async (request, response) => {
  const functionCall = (path: string, id: string) => ({ id, name: "read_file", args: { path } });
  const parts = Buffer.concat(await request.toArray()).includes('"functionResponse"')
    ? [{ text: "They nest together." }]
    : [
        { text: "The notes will say.", thought: true },
        { functionCall: functionCall("notes.txt", "call_found"), thoughtSignature: "SIGNED" },
        { functionCall: functionCall("missing.txt", "call_missing") },
      ];
  const chunk = { candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] };
  response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify(chunk)}\n\n`);
}).listen(0, "127.0.0.1");
await once(gemini, "listening");
const geminiUrl = `http://127.0.0.1:${(gemini.address() as AddressInfo).port}/v1beta`;

// The SDKs ask for reasoning by the model's name.
const MODELS = {
  anthropic: "claude-sonnet-5-5",
  openai: "gpt-5.5",
  google: "gemini-flash-latest",
  "openai-compatible": "local",
};
const providers = Object.fromEntries(
  Object.keys(MODELS).map((api) => [api, { api, baseUrl: api === "google" ? geminiUrl : `${url}/v1` }]),
);
const config = { providers, models: { default: "openai-compatible/local" } };
const host = await createHost({ home, env: { PATH: "/usr/bin:/bin", HOME: root }, config });
try {
  const { session_id: session } = await host.call("session.create", { workdir });
  const call = (method: string, params: object) => host.call(method, { session_key: session, ...params });
  for (const [api, name] of Object.entries(MODELS)) {
    const target = { agent: "general", handle: api };
    await call("subagents.instance.create", target);
    await call("subagents.instance.set_model", { ...target, model: `${api}/${name}` });
    const media = ["dot.png", "paper.pdf", "attached.txt"];
    const { task_id } = await call("turn.send", { target, content: "How do rooks nest?", media });
    const ended = await host.call("task.wait", { task_id });
    if (ended.status !== "completed") throw new Error(JSON.stringify(ended));
  }
  const { server_version: version } = await host.call("system.version");
  await host.close();
  // The journal alone: the attached files are gone by the time that the conversation goes on.
  const file = `home/sessions/${session}/journal.jsonl`;
  const rows = [
    { root, writtenAt: Date.now(), session },
    { file, text: readFileSync(join(root, file), "utf8") },
  ];
  writeFileSync(new URL(`${version}.jsonl`, import.meta.url), rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
} finally {
  await host.close();
  await model.stop();
  gemini.close();
  rmSync(root, { recursive: true });
}
