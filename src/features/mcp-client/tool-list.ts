// The SDK refuses a server's whole list over one tool that breaks the specification, so the list is fixed first.
import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import * as z from "zod";

const objectSchema = z.looseObject({
  type: z.literal("object"),
  properties: z.record(z.string(), z.unknown()).optional().catch(undefined),
  required: z.array(z.string()).optional().catch(undefined),
});

/** Only the fields that Rookery reads. A server checks its own arguments, so a looser schema is safe. */
const tool = z.object({
  name: z.string(),
  description: z.string().optional().catch(undefined),
  inputSchema: objectSchema.extend({ type: z.literal("object").catch("object") }).catch({ type: "object" }),
  outputSchema: objectSchema.optional().catch(undefined),
});

/** Changes the message in place. An entry with no name can't be called, and is left out. */
export function repairToolList(message: JSONRPCMessage): void {
  if (!("result" in message) || !Array.isArray(message.result.tools)) return;
  message.result.tools = message.result.tools.flatMap((each) => tool.safeParse(each).data ?? []);
}
