import { createHash, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { nanoid } from "nanoid";
import { type Home, writeDurably } from "../../records/home.ts";
import type { Scope } from "../core/session/services.ts";
import { expectedFor } from "./sign-in.ts";

const digest = (token: string) => createHash("sha256").update(token).digest();

/** Takes as long whichever character differs. */
export const isSameToken = (given: string, token: string) => timingSafeEqual(digest(given), digest(token));

/** The user's token, which outlives the host, and agents' scoped ones, which don't. */
export class Credentials {
  readonly token: string;
  readonly #scopes = new Map<string, Scope>();
  readonly #tokens = new Map<string, string>();

  constructor(home: Home) {
    const file = home.file("token");
    this.token = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
    if (this.token) return;
    this.token = `rku_${nanoid(32)}`;
    writeDurably(file, this.token);
  }

  tokenFor(scope: Scope): string {
    const key = JSON.stringify(scope);
    const token = this.#tokens.getOrInsertComputed(key, () => `rks_${nanoid(32)}`);
    this.#scopes.set(token, scope);
    return token;
  }

  /** Undefined for a token that is nobody's. */
  identify(token: string): { scope: Scope | undefined } | undefined {
    if (isSameToken(token, expectedFor(token, this.token))) return { scope: undefined };
    const scope = this.#scopes.get(token);
    return scope && { scope };
  }
}
