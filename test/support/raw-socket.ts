import { once } from "node:events";
import { onTestFinished } from "vitest";
import WebSocket from "ws";

/** A connection to a host with no client in between. */
export async function rawSocket({ url, token }, headers = { authorization: `Bearer ${token}` }) {
  const socket = new WebSocket(url, { headers });
  await once(socket, "open");
  onTestFinished(() => socket.terminate());
  const ask = async (frame) => {
    socket.send(typeof frame === "string" ? frame : JSON.stringify({ jsonrpc: "2.0", id: 1, ...frame }));
    return JSON.parse((await once(socket, "message"))[0]);
  };
  return Object.assign(socket, { ask });
}
