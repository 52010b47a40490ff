// A builtin agent's messages, as `memory` entries hold them. This is a stored format, so it names no library's type:
// add to it, but never change what a field means.

type Json = null | string | number | boolean | readonly Json[] | { readonly [key: string]: Json | undefined };

/** What a provider wants back with a part, such as the signature of its reasoning, under the provider's name. */
export type ProviderData = Record<string, Record<string, Json | undefined>>;

export interface TextPart {
  type: "text";
  text: string;
  providerOptions?: ProviderData;
}

export interface ReasoningPart {
  type: "reasoning";
  /** Empty where the provider gives its reasoning only in encrypted form. */
  text: string;
  providerOptions?: ProviderData;
}

export interface FilePart {
  type: "file";
  /** The bytes, in base64. */
  data: string;
  mediaType: string;
  filename: string;
}

export interface ToolCallPart {
  type: "tool-call";
  toolCallId: string;
  toolName: string;
  input: object;
  providerOptions?: ProviderData;
}

export interface ToolResultPart {
  type: "tool-result";
  toolCallId: string;
  toolName: string;
  output: { type: "text" | "error-text"; value: string };
  /** Images and PDFs that came with the text. */
  files?: FilePart[];
}

export type ReplyPart = TextPart | ReasoningPart | ToolCallPart;

export type StoredMessage =
  | { role: "user"; content: (TextPart | FilePart)[] }
  | { role: "assistant"; content: ReplyPart[] }
  | { role: "tool"; content: ToolResultPart[] };
