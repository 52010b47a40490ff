/** The other choices stand outside the command, since a shell would take `a|b` for a pipe. */
export function resolveHint(taskId: string, others = "retry or abandon"): string {
  return `\`rookery resolve ${taskId} continue\` (or ${others})`;
}
