import { hasEnded } from "../../../protocol/enums.ts";
import type { Result } from "../../../protocol/methods.ts";
import { RecordWriter } from "../../core/session/record-writer.ts";
import type { Services } from "../../core/session/services.ts";
import { locate } from "../../server/methods/task.ts";
import type { Request } from "../../server/request.ts";
import { findWork } from "../../views/reports.ts";
import type { Feature } from "../feature.ts";
import { exportTranscript } from "./export.ts";
import { Indexer } from "./indexer.ts";
import type { Snapshot } from "./store.ts";

const indexers = new WeakMap<Services, Indexer>();
const indexerOf = (services: Services) => indexers.getOrInsertComputed(services, () => new Indexer(services.home));

/** The index reads files, so the open sessions first put on disk what they hold in memory. */
async function snapshotFor(request: Request): Promise<Snapshot> {
  // This refuses a session that doesn't exist.
  const named = request.namesSession ? [request.session] : [];
  const open = [...new Set([...named, ...request.host.sessions.open])];
  for (const session of open) session.service(RecordWriter).flush();
  const snapshot = { at: Date.now(), sizes: new Map(open.map(({ id, journal }) => [id, journal.size])) };
  await Promise.allSettled(open.map(({ journal }) => journal.written()));
  return snapshot;
}

export const search: Feature = {
  stop: ({ services }) => indexers.get(services)?.stop(),
  hooks: {
    afterDelete(services, ids) {
      indexerOf(services)
        .forget(ids)
        .catch((error) => services.log.warn({ err: error }, "deleted sessions stay in the index until its next use"));
    },
  },
  methods: {
    "search.query": async (search, request) =>
      indexerOf(request.host.services).run<Result<"search.query">>({ search, snapshot: await snapshotFor(request) }),
    "usage.summary": async (usage, request) =>
      indexerOf(request.host.services).run<Result<"usage.summary">>({ usage, snapshot: await snapshotFor(request) }),
    "work.find"({ name }, request) {
      const session = locate(request, name);
      const work = findWork(session, name);
      const { agent, handle } = work.is === "task" ? work.facts : {};
      return { id: work.id, ended: hasEnded(work), agent, handle, after_seq: session.read(work.ref).seq - 1 };
    },
    "transcript.export": ({ name }, request) =>
      exportTranscript(name === undefined ? request.session : locate(request, name), name),
  },
};
