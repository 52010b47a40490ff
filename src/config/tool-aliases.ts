/** What Carina, Letta and Claude Code call our tools. */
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
]);

export function ownToolNames(names: readonly string[]): string[] {
  return [...new Set(names.flatMap((name) => TOOL_NAMES.get(name.toLowerCase()) ?? name))];
}

/** The tools that every list has. A list that is left out sets no limit. */
export function commonTools(lists: (string[] | undefined)[]): string[] | undefined {
  const [first, ...others] = lists.filter((list) => list !== undefined);
  return first?.filter((name) => others.every((list) => list.includes(name)));
}
