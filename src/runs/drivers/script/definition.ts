/** What a script's run stores, and all that its driver needs. */
export interface ScriptDefinition {
  file: string;
  /** As its author wrote it. */
  text: string;
  /** It is one of the shipped workflows. */
  preset?: boolean;
  args?: unknown;
  /** For tasks that name none. */
  model?: string;
  allowedTools?: string[];
  /** The agents that whoever started it was shown. */
  agents: string[];
  /** From the run that it was edited from: how that began, and the work that answered each call. */
  reuse?: { beginning?: Beginning; outcomes: Record<string, string> };
}

/** What a script can see of the world when it starts. It is journaled under this key. */
export const BEGINNING = "beginning";

export interface Beginning {
  seed: number;
  now: number;
  tokens: number | null;
}
