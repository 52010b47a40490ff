// Every tool's way to limit an agent, as one list of tools, one list of rules and one mode.
import * as z from "zod";
import { mode, string } from "../../../protocol/common.ts";
import type { Mode } from "../../../protocol/enums.ts";
import { ownToolNames } from "../../config/tool-aliases.ts";
import type { ToolRule } from "../../core/session/backend.ts";
import { narrower } from "../../core/state/modes.ts";

/** Names may be set apart by commas or spaces, and a pattern in brackets may hold either. */
const splitNames = (list: string) => list.match(/[^\s,(]+(?:\((?:[^()]|\([^()]*\))*\)?)?/g) ?? [];

export const names = z.union([z.array(string), string.transform(splitNames)], { error: "must be a list of names" });

const anyCase = <Value>(table: Record<string, Value>) =>
  z.preprocess(
    (given) => Object.keys(table).find((name) => name.toLowerCase() === String(given).toLowerCase()) ?? given,
    z.enum(Object.keys(table)).transform((name) => table[name] as Value),
  );

export const yesOrNo = anyCase({ true: true, yes: true, on: true, false: false, no: false, off: false });
const modeIn = (table: Record<string, Mode | undefined>) => anyCase(table).optional();

const effect = anyCase<ToolRule["effect"]>({ allow: "allow", ask: "ask", deny: "deny", true: "allow", false: "deny" });
const byTool = z.record(string, z.union([effect, z.record(string, effect)]));
const ordered = z.array(z.object({ action: string, resource: string.default("*"), effect }));
const toolList = z.union([names, z.record(string, yesOrNo)], {
  error: "must be a list of names, or names that are each true or false",
});

export const limitKeys = {
  tools: toolList.optional(),
  tool_names: names.optional(),
  allowedTools: names.optional(),
  disallowedTools: names.optional(),
  excludeTools: names.optional(),
  permission: z.union([effect, byTool], { error: "must give each tool allow, ask or deny" }).optional(),
  permissions: z
    .union([mode, ordered, byTool], { error: "must be a mode, or give each tool allow, ask or deny" })
    .optional(),
  readonly: yesOrNo.optional(),
  permissionMode: modeIn({
    plan: "read-only",
    default: "ask",
    manual: "ask",
    dontAsk: "ask",
    acceptEdits: "edit",
    auto: "edit",
    bypassPermissions: undefined,
    inherit: undefined,
  }),
  sandbox_mode: modeIn({ "read-only": "read-only", "workspace-write": "edit", "danger-full-access": undefined }),
  approval_policy: modeIn({ untrusted: "ask", "on-request": undefined, "on-failure": undefined, never: undefined }),
  web_search: z.unknown().optional(),
  features: z.unknown().optional(),
  profile: modeIn({
    "read-only": "read-only",
    sandboxed: "read-only",
    "enterprise-restricted": "ask",
    "safe-edit": "edit",
    "ci-runner": "edit",
    "full-workspace": "full",
    "trusted-local": "full",
  }),
  mcp_servers: z.unknown().optional(),
};
type Head = z.output<z.ZodObject<typeof limitKeys>>;

const WRITERS = ["edit_file", "write_file"];
/** The tools whose calls can be matched to a pattern. */
const TAKES_PATTERN = new Set(["shell", "read_file", "skill", ...WRITERS]);

/** A pattern that can't be checked errs towards less: it allows nothing, and denies the whole tool. */
function rulesFor(tools: string[], effect: ToolRule["effect"], pattern = "*"): ToolRule[] {
  return tools.flatMap((tool): ToolRule[] => {
    if (/^\*+$/.test(pattern)) return [{ tool, effect }];
    if (TAKES_PATTERN.has(tool)) return [{ tool, effect, pattern: pattern.replace(/:\*$/, " *") }];
    return effect === "allow" ? [] : [{ tool, effect }];
  });
}

/** `Bash(npm test)` as our tools and a pattern. A server's name alone means all its tools. */
function parseEntry(entry: string): { tools: string[]; pattern?: string } {
  const [, name = "", pattern] = /^([^(]*)(?:\((.*?)\)?)?$/s.exec(entry.trim()) ?? [];
  const isServer = /^mcp__(?!.*(__|\*))/.test(name);
  return { tools: isServer ? [`${name}__*`] : ownToolNames([name.trim()]), pattern: pattern?.trim() };
}

function fromList(list: string[]): { tools?: string[]; rules: ToolRule[] } {
  if (list.some((entry) => /^(\*|all|inherit)$/i.test(entry))) return { rules: [] };
  const entries = list.map(parseEntry);
  const allowed = entries.flatMap(({ tools, pattern }) => rulesFor(tools, "allow", pattern));
  const isExact = allowed.every(({ tool }) => !/\*|^mcp_(?!_)/.test(tool));
  const tools = isExact ? [...new Set(allowed.map(({ tool }) => tool))] : undefined;
  const needsRules = !isExact || allowed.some(({ pattern }) => pattern);
  return { tools, rules: needsRules ? [{ tool: "*", effect: "deny" }, ...allowed] : [] };
}

function fromDenials(list: string[]): ToolRule[] {
  return list.map(parseEntry).flatMap(({ tools, pattern }) => [
    // Claude Code's rules for editing cover new files, and those for reading cover searches.
    ...rulesFor(pattern && tools.includes("edit_file") ? WRITERS : tools, "deny", pattern),
    ...rulesFor(pattern && tools.includes("read_file") ? ["grep"] : [], "deny"),
  ]);
}

/** In OpenCode, one permission covers every way to change a file. */
function covered(name: string): string[] {
  const tools = ownToolNames([name]);
  return tools.some((tool) => WRITERS.includes(tool)) ? WRITERS : tools;
}

function fromSwitches({ "*": rest, ...switches }: Record<string, boolean>): ToolRule[] {
  const { true: on = [], false: off = [] } = Object.groupBy(Object.keys(switches), (name) => `${switches[name]}`);
  const exact = (name: string) => !name.includes("*");
  return [
    ...rulesFor(rest === false ? ["*"] : [], "deny"),
    ...rulesFor(
      on.filter((name) => !exact(name)),
      "allow",
    ),
    ...rulesFor(off.flatMap(covered), "deny"),
    ...rulesFor(ownToolNames(on.filter(exact)), "allow"),
    ...rulesFor(ownToolNames(off.filter(exact)), "deny"),
  ];
}

function fromPermissions(given: Head["permission"] | z.output<typeof ordered> = {}): ToolRule[] {
  if (typeof given === "string") return rulesFor(["*"], given);
  if (Array.isArray(given)) return given.flatMap((rule) => rulesFor(covered(rule.action), rule.effect, rule.resource));
  return Object.entries(given).flatMap(([name, value]) =>
    Object.entries(typeof value === "string" ? { "*": value } : value).flatMap(([pattern, effect]) =>
      rulesFor(covered(name), effect, pattern),
    ),
  );
}

const codexServers = z.record(
  string,
  z.object({ enabled: z.boolean().optional(), enabled_tools: names.optional(), disabled_tools: names.optional() }),
);
const noShell = z.object({ shell_tool: z.literal(false) });

function fromCodex({ web_search, features, mcp_servers }: Head): ToolRule[] {
  const servers = Object.entries(codexServers.safeParse(mcp_servers ?? {}).data ?? {});
  return [
    ...servers.flatMap(([server, { enabled, enabled_tools, disabled_tools = [] }]) => {
      const named = (tools: string[]) => tools.map((tool) => `mcp__${server}__${tool}`);
      return [
        ...(enabled_tools ? [...rulesFor(named(["*"]), "deny"), ...rulesFor(named(enabled_tools), "allow")] : []),
        ...rulesFor(named(enabled === false ? ["*"] : disabled_tools), "deny"),
      ];
    }),
    ...rulesFor(web_search === "disabled" || web_search === false ? ["web_search", "web_fetch"] : [], "deny"),
    ...rulesFor(features && noShell.safeParse(features).success ? ["shell"] : [], "deny"),
  ];
}

export function limitsOf(head: Head): { tools?: string[]; rules?: ToolRule[][]; permissions?: Mode } {
  const { tools: given, permissions } = head;
  const list = Array.isArray(given) ? given : head.tool_names?.length ? head.tool_names : head.allowedTools;
  const { tools, rules: listed } = list ? fromList(list) : { tools: undefined, rules: [] };
  const rules = [
    listed,
    [
      ...(given && !Array.isArray(given) ? fromSwitches(given) : []),
      ...fromPermissions(head.permission),
      ...fromPermissions(typeof permissions === "string" ? undefined : permissions),
    ],
    fromDenials([...(head.disallowedTools ?? []), ...(head.excludeTools ?? [])]),
    fromCodex(head),
  ].filter((group) => group.some(({ effect }) => effect !== "allow"));
  // Only in `full` can a command leave the workspace unasked.
  const staysInside = rules.flat().some(({ tool, effect }) => tool === "external_directory" && effect !== "allow");
  const modes = [
    typeof permissions === "string" ? permissions : head.profile,
    head.readonly ? "read-only" : undefined,
    head.permissionMode,
    head.sandbox_mode,
    head.approval_policy,
    staysInside ? "edit" : undefined,
  ].filter((each): each is Mode => each !== undefined);
  return {
    tools,
    rules: rules.length ? rules : undefined,
    permissions: modes.length ? modes.reduce((a, b) => narrower(a, b)) : undefined,
  };
}
