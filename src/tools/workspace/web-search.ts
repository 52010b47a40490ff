import * as z from "zod";
import { string } from "../../../protocol/common.ts";
import { userText } from "../../agents/builtin/conversation.ts";
import { dialectOf } from "../../agents/builtin/providers.ts";
import { answerOf } from "../../agents/builtin/sdk-messages.ts";
import { routeFor } from "../../agents/models.ts";
import type { Turn } from "../../core/session/backend.ts";
import { type Tool, workspaceTool } from "../tool.ts";
import { searchService } from "./search-services.ts";

const INSTRUCTIONS =
  "Search the web for the user's query. Report briefly what the pages say, with each fact's address. Add nothing from memory.";

function providerSearches({ model, agent, config, env }: Turn): boolean {
  const route = routeFor(model, config, env).route ?? routeFor(agent.model, config, env).route;
  return Boolean(route && dialectOf(route).webSearch);
}

/** A request of its own, so that each search can be approved, and a conversation holds nothing that only one provider reads. */
async function searchProvider(turn: Turn<"builtin">, query: string): Promise<string> {
  const model = await (await import("../../agents/builtin/model.ts")).Model.for(turn);
  const { parts, sources } = await model.call({
    messages: [{ role: "system", content: INSTRUCTIONS }, userText(query)],
    searchesWeb: true,
    silent: true,
  });
  const answer = answerOf(parts).join("");
  if (!sources.size) throw new Error(`The search gave no sources, so nothing here is confirmed. ${answer}`);
  return `${answer}\n\nSources:\n${[...sources].map(([url, title]) => `- ${url} ${title}`.trim()).join("\n")}`;
}

const webSearch = workspaceTool({
  description: "Search the web.",
  params: z.object({ query: string.min(1).max(400) }),
  needs: "ask",
  async run({ query }, turn) {
    const { webSearch: service } = turn.config;
    if (!service && !providerSearches(turn))
      throw new Error("This model's provider has no web search, and the config names no service in webSearch.");
    const decision = await turn.authorize({
      kind: "tool",
      subject: "web_search",
      description: `Search the web for ${JSON.stringify(turn.redact(query))}`,
    });
    if (!decision.allowed) return { ok: false, text: decision.reason };
    // Only a builtin agent is given this tool.
    return service ? searchService(turn, service, query) : searchProvider(turn as Turn as Turn<"builtin">, query);
  },
});

export const searchTools: Record<string, Tool> = {
  web_search: { ...webSearch, offeredTo: (turn) => Boolean(turn && (turn.config.webSearch || providerSearches(turn))) },
};
