import type { Mode } from "../../protocol/enums.ts";

/** What Carina, Letta, Claude Code, Gemini, Antigravity and OpenCode call our tools. */
const TOOL_NAMES = new Map([
  ["read", ["read_file"]],
  ["list", ["list_files"]],
  ["glob", ["list_files"]],
  ["search", ["grep"]],
  ["grep", ["grep"]],
  ["patch", ["edit_file", "write_file"]],
  ["edit", ["edit_file"]],
  ["write", ["write_file"]],
  ["run", ["shell"]],
  ["bash", ["shell"]],
  ["webfetch", ["web_fetch"]],
  ["websearch", ["web_search"]],
  ["ls", ["list_files"]],
  ["multiedit", ["edit_file"]],
  ["apply_patch", ["edit_file", "write_file"]],
  ["task", ["spawn"]],
  ["agent", ["spawn"]],
  ["subagent", ["spawn"]],
  ["skill", ["skill"]],
  ["shell", ["shell"]],
  ["todowrite", ["update_plan"]],
  ["read_many_files", ["read_file"]],
  ["list_directory", ["list_files"]],
  ["grep_search", ["grep"]],
  ["search_file_content", ["grep"]],
  ["replace", ["edit_file"]],
  ["run_shell_command", ["shell"]],
  ["google_web_search", ["web_search"]],
  ["activate_skill", ["skill"]],
  ["write_todos", ["update_plan"]],
  ["view_file", ["read_file"]],
  ["list_dir", ["list_files"]],
  ["find_by_name", ["list_files"]],
  ["write_to_file", ["write_file"]],
  ["replace_file_content", ["edit_file"]],
  ["multi_replace_file_content", ["edit_file"]],
  ["run_command", ["shell"]],
]);

export function ownToolNames(names: readonly string[]): string[] {
  return [...new Set(names.flatMap((name) => TOOL_NAMES.get(name.toLowerCase()) ?? name))];
}

/** The mode in which these tools work without asking. Undefined if they only read. */
export function modeForTools(names: readonly string[] = []): Mode | undefined {
  const tools = ownToolNames(names);
  if (["shell", "web_fetch", "web_search"].some((name) => tools.includes(name))) return "full";
  return tools.includes("edit_file") || tools.includes("write_file") ? "edit" : undefined;
}

/** The tools that every list has. A list that is left out sets no limit. */
export function commonTools(lists: (string[] | undefined)[]): string[] | undefined {
  const [first, ...others] = lists.filter((list) => list !== undefined);
  return first?.filter((name) => others.every((list) => list.includes(name)));
}
