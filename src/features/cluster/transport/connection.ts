// Turns the cluster's settings into NATS connection options.
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import { credsAuthenticator, type NatsConnection, type NodeConnectionOptions } from "@nats-io/transport-node";
import type { ClusterSettings } from "../../../../protocol/config.ts";
import type { Environment } from "../../../config/environment.ts";

/** The servers, without any password that their URLs hold. */
export function addressOf({ nats }: ClusterSettings): string {
  return nats.replace(/\/\/[^,]*@/g, "//");
}

/** A config's paths mean the same wherever the process was started. */
export function withFilesIn(home: string, { nats, creds, tls }: ClusterSettings): ClusterSettings {
  const at = (path: string | undefined) => path && resolve(home, path.replace(/^~(?=\/)/, homedir));
  return { nats, creds: at(creds), tls: tls && { ca: at(tls.ca), cert: at(tls.cert), key: at(tls.key) } };
}

/** The client's parser wants each line to end in a bare line feed. */
function readCreds(file: string): Uint8Array {
  return Buffer.from(`${readFileSync(file, "utf8").replaceAll("\r", "")}\n`);
}

/** The client gives Node no name for a server that is addressed by its IP, and Node then checks for "localhost". */
function identityCheckFor(urls: URL[]): Pick<ConnectionOptions, "checkServerIdentity"> {
  const configured = urls.map(({ hostname }) => hostname.replace(/^\[|\]$/g, ""));
  return {
    checkServerIdentity(name, certificate) {
      const errors = (name === "localhost" ? configured : [name]).map((each) => checkServerIdentity(each, certificate));
      return errors.every(Boolean) ? errors[0] : undefined;
    },
  };
}

/**
 * Given paths, the client reads them while its socket has no listener, and a reset just then would end the process.
 * These are read at once, and anew for each connection, so that a renewed certificate needs no restart.
 */
function tlsOptionsOf(files: ClusterSettings["tls"], urls: URL[]): NodeConnectionOptions["tls"] {
  const options = identityCheckFor(urls);
  for (const [name, file] of Object.entries(files ?? {}))
    if (file) Object.defineProperty(options, name, { enumerable: true, get: () => readFileSync(file, "utf8") });
  return options as NodeConnectionOptions["tls"];
}

export function optionsOf({ nats, creds, tls }: ClusterSettings, env: Environment): NodeConnectionOptions {
  const urls = nats.split(",").map((url) => new URL(url.trim()));
  const [user, pass] = [urls[0]?.username, urls[0]?.password].map((part) => decodeURIComponent(part ?? ""));
  return {
    servers: urls.map(({ host }) => host),
    // As in NATS's own tools, a name alone is a token.
    ...(pass ? { user, pass } : user ? { token: user } : {}),
    ...(!user && (env.NATS_USER ? { user: env.NATS_USER, pass: env.NATS_PASSWORD } : { token: env.NATS_TOKEN })),
    authenticator: creds === undefined ? undefined : credsAuthenticator(readCreds(creds)),
    ...((tls || urls.some(({ protocol }) => protocol === "tls:")) && { tls: tlsOptionsOf(tls, urls) }),
    timeout: 5000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    ignoreAuthErrorAbort: true,
    pingInterval: 3000,
    noAsyncTraces: true,
  };
}

/** The client takes its listeners off the socket as it closes, so the error of a last write would end the process. */
export async function hangUp(nats: NatsConnection): Promise<void> {
  const { socket } = (nats as unknown as { protocol: { transport: { socket?: Socket } } }).protocol.transport;
  await nats.close();
  socket?.on("error", () => {});
}
