// An editor's prompt as a turn's text and media.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";

function placeOf(uri: string): string {
  try {
    return fileURLToPath(uri) + new URL(uri).hash;
  } catch {
    return uri;
  }
}

/** Reads prompts. Turns take media by path, so what comes inline is kept in files until `discard`. */
export class PromptReader {
  #directory: string | undefined;
  #files = 0;

  read(blocks: ContentBlock[]): { content: string; media: string[] } {
    const media: string[] = [];
    const attached: string[] = [];
    const words = blocks.map((block) => {
      if (block.type === "text") return block.text;
      if (block.type === "resource_link") return placeOf(block.uri);
      if (block.type !== "resource") {
        media.push(this.#store(block.data, block.mimeType));
        return "";
      }
      const { resource } = block;
      const place = placeOf(resource.uri);
      if ("text" in resource) attached.push(`<context of=${JSON.stringify(place)}>\n${resource.text}\n</context>`);
      else media.push(this.#store(resource.blob, resource.mimeType ?? ""));
      return place;
    });
    const content = [words.join(""), ...attached].join("\n\n");
    return { content: content.trim() || !media.length ? content : "See the attachment.", media };
  }

  discard(): void {
    if (this.#directory) rmSync(this.#directory, { recursive: true, force: true });
    this.#directory = undefined;
  }

  #store(base64: string, mimeType: string): string {
    const [, extension] = /^(?:image|application)\/(png|jpeg|gif|webp|pdf)$/.exec(mimeType) ?? [];
    if (!extension) {
      const problem = `An attachment is "${oneLine(mimeType)}". Send text, a PDF, or a PNG, JPEG, GIF or WebP image.`;
      throw new RookeryError("invalid_params", problem);
    }
    this.#directory ??= mkdtempSync(join(tmpdir(), "rookery-media-"));
    const path = join(this.#directory, `attachment-${++this.#files}.${extension}`);
    writeFileSync(path, base64, "base64");
    return path;
  }
}
