// A command that keeps the backend contract: [PROMPT ID [resume]], or the prompt on standard input.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [prompt = readFileSync(0, "utf8"), id, resumes] = process.argv.slice(2);
if (id) (resumes ? appendFileSync : writeFileSync)(id, `${prompt}\n`);
if (prompt === "fail") {
  console.error("the provider said no");
  process.exit(1);
}
if (prompt.startsWith("sleep")) await sleep(Number(prompt.slice(6)));
if (prompt !== "silent") process.stdout.write(prompt === "recall" ? readFileSync(id) : prompt);
