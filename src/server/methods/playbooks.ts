import { RookeryError } from "../../../protocol/errors.ts";
import type { playbookMethods } from "../../../protocol/methods/playbooks.ts";
import { USER } from "../../core/turn/caller.ts";
import { describePlaybook, findPlaybook, listPlaybooks, usePlaybook } from "../../runs/formats/playbook/library.ts";
import { planFor } from "../../runs/library/start.ts";
import type { Handlers } from "../request.ts";

export const playbookHandlers: Handlers<keyof typeof playbookMethods> = {
  "playbooks.list": async (_params, { session }) => ({ playbooks: await listPlaybooks(session) }),

  async "playbooks.get"({ name }, request) {
    const { playbook, file, trusted } = await findPlaybook(request.session, request.callerIn(request.session), name);
    const { task_summary = playbook.name, confirm, nodes, prompts } = playbook.spec;
    const listed = { name: file.name, path: file.path, trusted, ...describePlaybook(playbook) };
    return { playbook: { ...listed, task_summary, confirm, nodes, prompts, content: file.text } };
  },

  async "playbooks.validate"({ name, params, fills }, request) {
    const session = request.freshSession;
    const caller = request.callerIn(session);
    const args = { ...params, fills };
    try {
      const { gaps } = (await findPlaybook(session, caller, name)).playbook.complete(session, args);
      await planFor(session, caller, name, { args, checkOnly: true });
      return { ok: true, errors: [], gaps };
    } catch (error) {
      if (!(error instanceof RookeryError)) throw error;
      return { ok: false, errors: [...error.problems], gaps: [] };
    }
  },

  "playbooks.run": (params, { freshSession }) =>
    usePlaybook(freshSession, USER, params, { confirmed: params.confirmed }),
};
