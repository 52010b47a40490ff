import { createHmac } from "node:crypto";
import { existsSync } from "node:fs";
import { sessionIdOf } from "../../../protocol/enums.ts";
import { type ErrorName, RookeryError } from "../../../protocol/errors.ts";
import { readServeFile } from "../../../protocol/serve-file.ts";
import type { Home } from "../../../records/home.ts";
import { isSameToken } from "../../server/credentials.ts";
import { bearerOf, type Exchange, type Route, sendJson } from "../../server/routes.ts";
import { Schedules } from "./schedules.ts";

const MAX_BODY_BYTES = 64 * 1024;
const STATUSES: Partial<Record<ErrorName, number>> = { not_found: 404, turn_in_progress: 409, limit_exceeded: 429 };

/** Derived from the user's token, so that it is stored nowhere. Its form is one that gets redacted. */
function tokenFor(userToken: string, id: string): string {
  return `rks_${createHmac("sha256", userToken).update(`webhook ${id}`).digest("base64url").slice(0, 32)}`;
}

export function webhookOf(home: Home, id: string): { url: string; token: string } {
  if (!existsSync(home.file("serve.json"))) throw new RookeryError("invalid_params", "This host does not listen.");
  const { url, token } = readServeFile(home.root);
  return { url: `http://${new URL(url).host}/hooks/${id}`, token: tokenFor(token, id) };
}

async function handle({ request, response, host, credentials, captures: [id = ""] }: Exchange): Promise<void> {
  const refuse = (status: number, error: string) => sendJson(response, status, { error });
  if (!isSameToken(bearerOf(request) ?? "", tokenFor(credentials.token, id))) {
    return refuse(401, "Send this webhook's token as `Authorization: Bearer TOKEN`.");
  }
  if (request.method !== "POST") return refuse(405, "Use POST.");
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) break;
    chunks.push(chunk);
  }
  request.resume();
  if (size > MAX_BODY_BYTES) return refuse(413, `A body has ${MAX_BODY_BYTES} bytes at most.`);
  try {
    const session = host.sessions.find(sessionIdOf(id));
    const schedule = session?.service(Schedules).get(id);
    if (!session || !schedule) return refuse(404, "It was deleted.");
    session.service(Schedules).called(schedule, new TextDecoder().decode(Buffer.concat(chunks)));
    await session.journal.synced();
    sendJson(response, 202, { accepted: true });
  } catch (error) {
    if (!(error instanceof RookeryError)) throw error;
    refuse(STATUSES[error.kind] ?? 503, error.message);
  }
}

export const webhookRoute: Route = { path: /^\/hooks\/([0-9a-z]{10}-[0-9a-z]+)$/, handle };
