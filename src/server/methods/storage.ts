import { readdirSync } from "node:fs";
import type { storageMethods } from "../../../protocol/methods/storage.ts";
import { diskUsage } from "../../../records/disk-usage.ts";
import { collectGarbage } from "../../core/lifecycle/gc.ts";
import { SESSION_ID } from "../../core/lifecycle/session-index.ts";
import type { Handlers } from "../request.ts";

export const storageHandlers: Handlers<keyof typeof storageMethods> = {
  async "storage.sizes"(_params, { host }) {
    const { home } = host.services;
    const parts = await Promise.all(
      readdirSync(home.root).map(async (name) => ({ name, bytes: await diskUsage(home.file(name)) })),
    );
    return {
      bytes: parts.reduce((sum, { bytes }) => sum + bytes, 0),
      sessions: readdirSync(home.sessions).filter((id) => SESSION_ID.test(id)).length,
      parts: parts.sort((a, b) => b.bytes - a.bytes),
    };
  },

  "storage.gc": ({ older_than_seconds, dry_run = false }, { host: { sessions, services } }) =>
    collectGarbage(sessions, services, { before: services.now() - older_than_seconds * 1000, dryRun: dry_run }),
};
