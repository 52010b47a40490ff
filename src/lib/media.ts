import { readFile } from "node:fs/promises";
import { lookup } from "mrmime";

/** The type of a file that goes to a model as it is: an image or a PDF. */
export function binaryTypeOf(path: string): string | undefined {
  const type = lookup(path) ?? "";
  return /^image\/(png|jpeg|gif|webp)$|^application\/pdf$/.test(type) ? type : undefined;
}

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
