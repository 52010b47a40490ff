import type { Readable, Writable } from "node:stream";
import type { AnyMessage, Stream } from "@agentclientprotocol/sdk";
import { overLimit } from "../../../protocol/errors.ts";
import { isRecord } from "../../../protocol/objects.ts";

export interface FrameHandlers {
  /** Says true if it took the frame. Updates are the hot path, and must be seen before the response that follows them. */
  intercept(frame: Record<string, unknown>): boolean;
  /** Real agents print banners and log lines between frames. */
  noise(line: string): void;
  broken(error: Error): void;
}

function parseFrame(line: string): Record<string, unknown> | undefined {
  try {
    const frame: unknown = JSON.parse(line);
    return isRecord(frame) && frame.jsonrpc === "2.0" ? frame : undefined;
  } catch {
    return undefined;
  }
}

/** The SDK's own framing answers each stray line with an error and keeps none of them, so this stands in for it. */
export function frameStream(input: Readable, output: Writable, mostBytes: number, handlers: FrameHandlers): Stream {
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
  let sinceFrame = 0;
  input.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      const frame = parseFrame(line);
      sinceFrame = frame ? 0 : sinceFrame + line.length + 1;
      if (!frame) handlers.noise(line);
      else if (feed && !handlers.intercept(frame)) feed?.enqueue(frame as AnyMessage);
    }
    if (sinceFrame + partial.length <= mostBytes) return;
    input.destroy();
    handlers.broken(overLimit("messageBytes", mostBytes, "it printed too much that is not an ACP message"));
  });
  return { readable, writable };
}
