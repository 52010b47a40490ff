import type { Readable, Writable } from "node:stream";
import type { AnyMessage, Stream } from "@agentclientprotocol/sdk";
import { overLimit } from "../../../protocol/errors.ts";
import { isRecord, tryParseJson } from "../../../protocol/objects.ts";
import { AbridgedLine } from "./abridged-line.ts";

/** How many times the limit a line may run to before it is taken for endless. */
const MAX_OVERRUN = 64;

export interface FrameHandlers {
  /** Says true if it took the frame. Updates are the hot path, and must be seen before the response that follows them. */
  intercept(frame: Record<string, unknown>): boolean;
  /** The frame was over the limit, and its long strings were cut. It goes on to `intercept`. */
  abridged(frame: Record<string, unknown>): void;
  /** Real agents print banners and log lines between frames. */
  noise(line: string): void;
  broken(error: Error): void;
}

function parseFrame(line: string): Record<string, unknown> | undefined {
  const frame = tryParseJson(line);
  return isRecord(frame) && frame.jsonrpc === "2.0" ? frame : undefined;
}

/** The SDK's own framing answers each stray line with an error and keeps none of them, so this stands in for it. */
export function frameStream(input: Readable, output: Writable, maxBytes: number, handlers: FrameHandlers): Stream {
  let feed: ReadableStreamDefaultController<AnyMessage> | undefined;
  const readable = new ReadableStream<AnyMessage>({
    start(controller) {
      feed = controller;
    },
    cancel() {
      feed = undefined;
    },
  });
  const writable = new WritableStream<AnyMessage>({
    write: (message) => void output.write(`${JSON.stringify(message)}\n`),
  });
  let partial = "";
  // A process serves several tasks, so one long message must not end it.
  let long: AbridgedLine | undefined;
  let sinceFrame = 0;
  const extend = (text: string) => {
    partial += text;
    if (!long && partial.length <= maxBytes) return;
    long ??= new AbridgedLine(Math.ceil(maxBytes / 16));
    long.add(partial);
    partial = "";
  };
  const endLine = () => {
    const line = long?.text ?? partial;
    const frame = parseFrame(line);
    if (frame && long) handlers.abridged(frame);
    sinceFrame = frame ? 0 : sinceFrame + line.length + 1;
    partial = "";
    long = undefined;
    if (!frame) handlers.noise(line);
    else if (feed && !handlers.intercept(frame)) feed?.enqueue(frame as AnyMessage);
  };
  input.setEncoding("utf8").on("data", (chunk: string) => {
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index) endLine();
      extend(piece);
    }
    if (sinceFrame + (long?.text ?? partial).length <= maxBytes && (long?.seen ?? 0) <= maxBytes * MAX_OVERRUN) return;
    input.destroy();
    handlers.broken(overLimit("messageBytes", maxBytes, "it printed too much that is not an ACP message"));
  });
  return { readable, writable };
}
