import type { Ref } from "../../../records/journal.ts";
import { dropGrants } from "../session/grants.ts";
import type { Entry, EntryType } from "./entries.ts";
import { branchFolds } from "./folds/branches.ts";
import { deliver } from "./folds/inbox.ts";
import { instanceFolds } from "./folds/instances.ts";
import { runFolds } from "./folds/runs.ts";
import { taskFolds } from "./folds/tasks.ts";
import { type Fold, type Folds, mustExist } from "./folds/tree.ts";
import { turnFolds } from "./folds/turns.ts";
import { isWider, sessionGrant } from "./modes.ts";
import type { State, Work } from "./state.ts";

const folds: Required<Folds> = {
  ...instanceFolds,
  ...branchFolds,
  ...taskFolds,
  ...turnFolds,
  ...runFolds,

  session(state, entry) {
    state.workdir = entry.workdir ?? state.workdir;
    state.title = entry.title ?? state.title;
    state.client = entry.client ?? state.client;
    if (entry.mode && isWider(state.mode, entry.mode)) {
      state.narrowedAt = entry.seq;
      dropGrants(state);
    }
    if (entry.revoke) dropGrants(state, entry.revoke);
    state.mode = entry.mode ?? state.mode;
    state.budget = entry.budget ?? state.budget;
    state.accounts = entry.accounts ?? state.accounts;
    if (entry.tier !== undefined) state.tier = entry.tier ?? undefined;
  },

  question(state, { facts }) {
    state.questions.set(facts.id, facts);
    return state.work.get(facts.work);
  },

  answer(state, entry, ref) {
    const question = mustExist(state.questions.get(entry.question));
    state.questions.delete(question.id);
    if (question.key && !entry.expired) state.answers.set(question.key, ref);
    if (question.action && entry.choice === "allow_session") state.allowed.add(sessionGrant(question.action));
    return state.work.get(question.work);
  },

  feature(state, { feature, id, standing, message, seq, at }, ref) {
    if (!state.features.get(feature)?.push(ref)) state.features.set(feature, [ref]);
    if (standing) state.standing.add(id);
    else if (standing === false) state.standing.delete(id);
    if (!message) return undefined;
    const sponsor = state.work.get(message.sponsor ?? "");
    deliver(state, message.to, { id: `${id}.${seq}`, about: { is: "message", sponsor, ref, createdAt: at } });
    // A task that waits for its children must look at its inbox.
    return state.task(message.to);
  },
};

/** Applies one entry. Returns the work whose status it changed, if any. */
export function fold(state: State, entry: Entry, ref: Ref): Work | undefined {
  const changed = (folds[entry.type] as Fold<EntryType>)(state, entry, ref) ?? undefined;
  state.createdAt ||= entry.at;
  state.updatedAt = entry.at;
  return changed;
}
