import { lookup } from "mrmime";

/** The type of a file that goes to a model as it is: an image or a PDF. */
export function binaryTypeOf(path: string): string | undefined {
  const type = lookup(path) ?? "";
  return /^image\/(png|jpeg|gif|webp)$|^application\/pdf$/.test(type) ? type : undefined;
}
