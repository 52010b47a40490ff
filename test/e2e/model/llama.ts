// llama-server with a small real model, which is downloaded and converted once.
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempDisposableSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { writeGguf } from "./gguf.ts";

const CACHE = join(homedir(), ".cache", "rookery-dev", "models");
const SOURCE = "https://huggingface.co/HuggingFaceTB/SmolLM2-360M-Instruct/resolve/main";
const WEIGHTS_SHA256 = "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e";

async function modelFile() {
  const path = join(CACHE, "smollm2-360m-instruct-q8_0.gguf");
  if (existsSync(path)) return path;
  mkdirSync(CACHE, { recursive: true });
  using scratch = mkdtempDisposableSync(join(CACHE, "download-"));
  for (const name of ["config.json", "tokenizer.json", "model.safetensors"]) {
    const response = await fetch(`${SOURCE}/${name}`);
    if (!response.ok) throw new Error(`${response.url} gave HTTP ${response.status}.`);
    const bytes = await response.bytes();
    if (name === "model.safetensors" && createHash("sha256").update(bytes).digest("hex") !== WEIGHTS_SHA256)
      throw new Error(`${response.url} has changed.`);
    writeFileSync(join(scratch.path, name), bytes);
  }
  const [whole, quantised] = ["bf16.gguf", "q8_0.gguf"].map((name) => join(scratch.path, name));
  writeGguf(scratch.path, whole);
  execFileSync("llama-quantize", [whole, quantised, "Q8_0"], { stdio: "pipe" });
  renameSync(quantised, path);
  return path;
}

/** Always picks the likeliest token. Later arguments override these. */
export async function startLlama(more, stdio) {
  const template = join(import.meta.dirname, "tools.jinja");
  const args = ["--model", await modelFile(), "--chat-template-file", template, "--temp", "0", "--parallel", "1"];
  return spawn("llama-server", [...args, "--ctx-size", "8192", "--n-predict", "128", ...more], {
    env: { PATH: process.env.PATH },
    stdio,
  });
}

if (import.meta.main) await startLlama(process.argv.slice(2), "inherit");
