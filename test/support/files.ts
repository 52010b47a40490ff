import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

export const ROOT = join(import.meta.dirname, "..", "..");

export function writeFiles(directory, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(
      join(directory, name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  }
  return directory;
}

export function tempDir(files = {}) {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "rookery-test-")));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
  return writeFiles(directory, files);
}

export function git(cwd, ...args) {
  return execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
  });
}

export function gitRepo(
  files = {
    "src/api.js": "export function parse(text) {\n  // TODO: reject empty text\n  return text;\n}\n",
    "README.md": "# Sample\n",
  },
) {
  const directory = tempDir(files);
  git(directory, "init", "-q", "-b", "main");
  git(directory, "add", "-A");
  git(directory, "commit", "-qm", "Start");
  return directory;
}

export const read = (...path) => readFileSync(join(...path), "utf8");
export const lines = (...path) =>
  existsSync(join(...path))
    ? read(...path)
        .split("\n")
        .filter(Boolean)
    : [];
