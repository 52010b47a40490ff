import type { Duplex } from "node:stream";
import { createJSONRPCErrorResponse, createJSONRPCSuccessResponse, isJSONRPCID, type JSONRPCID } from "json-rpc-2.0";
import type { WebSocket } from "ws";
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/objects.ts";
import type { Scope } from "../core/session/services.ts";
import { dispatch } from "./dispatch.ts";
import type { HostParts, Peer } from "./request.ts";

const BACKLOG_BYTES = 256 * 1024;
const MAX_STALL_MS = 30_000;

function errorResponse(id: JSONRPCID, { code, kind, data }: RookeryError) {
  return createJSONRPCErrorResponse(id, code, kind, data);
}

function readFrame(text: string): { frame?: Record<string, unknown>; error?: RookeryError } {
  try {
    const frame: unknown = JSON.parse(text);
    if (!isRecord(frame))
      return { error: new RookeryError("invalid_request", "A frame holds one JSON-RPC request, as an object.") };
    const problem =
      (frame.jsonrpc !== "2.0" && '"jsonrpc" must be "2.0".') ||
      (typeof frame.method !== "string" && '"method" must be a string.') ||
      (frame.id !== undefined && !isJSONRPCID(frame.id) && '"id" must be a string, a number or null.') ||
      (("result" in frame || "error" in frame) && 'A request has no "result" or "error".');
    return { frame, error: problem ? new RookeryError("invalid_request", problem) : undefined };
  } catch (error) {
    return { error: new RookeryError("parse_error", `The frame is not JSON: ${messageOf(error)}`) };
  }
}

/** Serves JSON-RPC on one WebSocket. Calls run concurrently. */
export function serveSocket(host: HostParts, socket: WebSocket, wire: Duplex, scope: Scope | undefined): void {
  let backlog: Promise<void> | undefined;

  function send(message: unknown): void {
    if (socket.readyState !== socket.OPEN) return;
    // All that one tick sends leaves in one write.
    if (!wire.writableCorked) {
      wire.cork();
      process.nextTick(() => wire.uncork());
    }
    socket.send(JSON.stringify(message));
    if (wire.writableLength > BACKLOG_BYTES) backlog ??= drain();
  }

  /** A client that doesn't read gets to ask nothing more, and is dropped if it makes no progress. */
  function drain(): Promise<void> {
    socket.pause();
    let unread = wire.writableLength;
    const watchdog = setInterval(() => {
      if (wire.writableLength >= unread) socket.terminate();
      unread = wire.writableLength;
    }, MAX_STALL_MS).unref();
    return new Promise((resolve) => {
      const done = () => {
        clearInterval(watchdog);
        wire.off("drain", done).off("close", done);
        backlog = undefined;
        socket.resume();
        // A loopback socket can drain within the tick, and other clients need their turn.
        setImmediate(resolve);
      };
      wire.on("drain", done).on("close", done);
    });
  }

  const peer: Peer = {
    scope,
    subscriptions: new Map(),
    notify: (notification) => send({ jsonrpc: "2.0", ...notification }),
    backlog: () => backlog,
  };

  socket.on("message", async (data) => {
    const { frame = {}, error } = readFrame(String(data));
    const id = isJSONRPCID(frame.id) ? frame.id : null;
    if (error) return send(errorResponse(id, error));
    const response = await dispatch(host, peer, String(frame.method), frame.params).then(
      (result) => createJSONRPCSuccessResponse(id, result),
      (failure) => errorResponse(id, failure),
    );
    try {
      if (frame.id !== undefined) send(response);
    } catch (cause) {
      const problem = `The answer is too large (${messageOf(cause)}). Ask for a page of it.`;
      send(errorResponse(id, new RookeryError("limit_exceeded", problem)));
    }
  });
  socket.on("error", (error) => host.services.log.warn({ err: error }, "a client's socket failed"));
  socket.on("close", () => {
    for (const end of peer.subscriptions.values()) end();
  });
}
