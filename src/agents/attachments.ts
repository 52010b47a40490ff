import { readFile } from "node:fs/promises";
import { binaryTypeOf } from "../lib/media-types.ts";

export type Attachment = { path: string } & ({ text: string } | { mediaType: string; base64: string });

/** Images and PDFs go to a model as they are; any other file is taken as text. */
export function readAttachments(paths: readonly string[] = []): Promise<Attachment[]> {
  return Promise.all(
    paths.map(async (path) => {
      const bytes = await readFile(path);
      const mediaType = binaryTypeOf(path);
      if (mediaType) return { path, mediaType, base64: bytes.toString("base64") };
      if (bytes.includes(0)) throw new Error(`${path} is neither text, a PDF, nor a PNG, JPEG, GIF or WebP image.`);
      return { path, text: `${path}:\n${new TextDecoder().decode(bytes)}` };
    }),
  );
}
