import { isUtf8 } from "node:buffer";
import { open, readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import { lookup } from "mrmime";

/** The type of a file that goes to a model as it is: an image or a PDF. */
export function binaryTypeOf(path: string): string | undefined {
  const type = lookup(path) ?? "";
  return /^image\/(png|jpeg|gif|webp)$|^application\/pdf$/.test(type) ? type : undefined;
}

/** An image or a PDF for a model. */
export interface Media {
  /** The bytes, in base64. */
  data: string;
  mediaType: string;
  filename: string;
}

const SIGNATURE_BYTES = 16;
/** Over a file's first bytes, in hex. Its name can't be relied on, and an API refuses a type that doesn't fit. */
const SIGNATURES = Object.entries({
  "image/png": /^89504e470d0a1a0a/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^474946383[79]61/,
  "image/webp": /^52494646.{8}57454250/,
  "application/pdf": /^255044462d/,
});

/** Anthropic takes an image of at most 5 MiB in base64. */
const MAX_IMAGE_MIB = 3.75;
const MAX_PDF_MIB = 10;

function checkedType(start: Buffer, size: number, name: string): string | undefined {
  const hex = start.toString("hex", 0, SIGNATURE_BYTES);
  const [type] = SIGNATURES.find(([, signature]) => signature.test(hex)) ?? [];
  const limit = type === "application/pdf" ? MAX_PDF_MIB : MAX_IMAGE_MIB;
  if (type && size > limit * 2 ** 20) throw new Error(`${name} is larger than ${limit} MiB, the limit for ${type}.`);
  return type;
}

/** Undefined for bytes of any other kind. Throws if they are too many for a model. */
export function mediaOf(bytes: Buffer, name: string): Media | undefined {
  const mediaType = checkedType(bytes, bytes.length, name);
  return mediaType ? { data: bytes.toString("base64"), mediaType, filename: basename(name) } : undefined;
}

export async function startOf(file: string): Promise<Buffer> {
  await using handle = await open(file);
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(SIGNATURE_BYTES));
  return buffer.subarray(0, bytesRead);
}

/** Like `mediaOf`, but it reads all of a file only if that is wanted. */
export async function readMedia(file: string, name: string): Promise<Media | undefined> {
  const isMedia = checkedType(await startOf(file), (await stat(file)).size, name);
  return isMedia ? mediaOf(await readFile(file), name) : undefined;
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
      if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`);
      return { path, text: `${path}:\n${new TextDecoder().decode(bytes)}` };
    }),
  );
}
