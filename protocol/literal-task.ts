/** The fields of a spawn whose task is text and no template. An input's value is never scanned for placeholders. */
export function literalTask(text: string): { prompt_template: string; inputs?: Record<string, string> } {
  return text.includes("{{")
    ? { prompt_template: "{{ inputs.task }}", inputs: { task: text } }
    : { prompt_template: text };
}
