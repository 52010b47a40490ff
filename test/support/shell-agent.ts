/** A row for an agent that has instances, and runs a script with its prompt as $0. */
export function shellAgent(name, script) {
  const args = ["-c", script, "{prompt}"];
  return { name, kind: "cli", command: "sh", args, resumeArgs: args, readOnly: true };
}
