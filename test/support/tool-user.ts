import { embedded } from "./hosts.ts";
import { mockModel, uses } from "./model.ts";

/** A session whose model makes the tool call that its prompt holds, and replies with the result. */
export async function toolUser(options = {}, config = {}) {
  const model = await mockModel(({ afterTool, last }) => (afterTool ? last : uses(...JSON.parse(last))));
  const s = await embedded({ ...model.config, ...config }, options);
  const start = (name, args = {}, more = {}) =>
    s.send({ agent: "general", handle: "one" }, JSON.stringify([name, args]), more);
  const answer = async (choice, feedback) => {
    const [request] = await s.approvals();
    await s.call("approval.respond", { approval_id: request.approval_id, choice, feedback });
    return request;
  };
  return { ...s, model, start, answer, use: async (name, args) => (await s.wait(await start(name, args))).output };
}
