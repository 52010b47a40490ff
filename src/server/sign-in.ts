import { createHmac } from "node:crypto";
import { nanoid } from "nanoid";

const NONCE_MS = 15 * 60_000;
const MAX_NONCES = 100;
const CREDENTIAL_MS = 30 * 86_400_000;

/** One-use secrets for links. A link ends up in terminals, process lists and histories, where a token must not. */
export class Nonces {
  readonly #expiries = new Map<string, number>();

  issue(): string {
    const nonce = nanoid(32);
    this.#expiries.set(nonce, Date.now() + NONCE_MS);
    for (const oldest of [...this.#expiries.keys()].slice(0, -MAX_NONCES)) this.#expiries.delete(oldest);
    return nonce;
  }

  redeem(nonce: string): boolean {
    const expiry = this.#expiries.get(nonce) ?? 0;
    this.#expiries.delete(nonce);
    return expiry > Date.now();
  }
}

/** A browser's stand-in for the user's token. It is signed and not stored, so it outlives the host, but not the token. */
export function browserCredential(token: string, expiry = Date.now() + CREDENTIAL_MS): string {
  return `rkp_${expiry}.${createHmac("sha256", token).update(`panel ${expiry}`).digest("base64url")}`;
}

/** What `given` has to equal: the user's token, or if it has the form of a live browser credential, the true one. */
export function expectedFor(given: string, token: string): string {
  const expiry = Number(/^rkp_(\d+)\./.exec(given)?.[1]);
  return expiry > Date.now() ? browserCredential(token, expiry) : token;
}
