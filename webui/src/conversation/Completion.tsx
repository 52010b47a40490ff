import { MODES } from "../../../protocol/enums.ts";
import type { Result } from "../../../protocol/methods.ts";
import { useQuery } from "../lib/query.ts";
import { addressOf } from "../lib/route.ts";

const MAX_CHOICES = 50;

export interface Choice {
  /** The whole text once this is picked. */
  text: string;
  label: string;
  about: string;
}

export type Command = Result<"commands.list">["commands"][number];

/** What could follow the text: a slash command's name, then its first argument. */
export function useChoices(sessionId: string, text: string, commands: Command[]): Choice[] {
  const [, name, argument] = /^\/([\w-]*)(?: (\S*))?$/.exec(text) ?? [];
  const wanted = argument === undefined ? undefined : commands.find((each) => each.name === name)?.usage.split(" ")[0];
  const inSession = { session_key: sessionId };
  const roster = useQuery("subagents.list", wanted === "AGENT" ? inSession : undefined);
  const instances = useQuery(
    "subagents.instances",
    wanted === "AGENT/HANDLE" || wanted === "WHAT" ? inSession : undefined,
  );
  if (name === undefined) return [];
  if (argument === undefined) {
    return commands
      .filter((command) => command.name.startsWith(name))
      .map(({ name, usage, summary }) => ({
        text: `/${name}${usage && " "}`,
        label: `/${name} ${usage}`,
        about: summary,
      }));
  }
  return [
    ...(roster.data?.rows.filter((row) => row.enabled).map((row) => ({ label: row.name, about: row.description })) ??
      []),
    ...(instances.data?.instances.map((each) => ({ label: addressOf(each), about: each.status })) ?? []),
    ...(wanted === "MODE" ? MODES.map((label) => ({ label, about: "" })) : []),
  ]
    .filter(({ label }) => label.startsWith(argument))
    .slice(0, MAX_CHOICES)
    .map((choice) => ({ ...choice, text: `/${name} ${choice.label} ` }));
}

const reveal = (element: HTMLElement | null) => element?.scrollIntoView({ block: "nearest" });

interface Props {
  id: string;
  choices: Choice[];
  active: number;
  onPick(choice: Choice): void;
}

export function Completion({ id, choices, active, onPick }: Props) {
  return (
    <div className="completion" id={id} role="listbox" aria-label="Completions" tabIndex={0}>
      {choices.map((choice, i) => (
        <div
          key={choice.text}
          id={`${id}-${i}`}
          ref={i === active ? reveal : undefined}
          role="option"
          tabIndex={-1}
          aria-selected={i === active}
          onMouseDown={(event) => {
            // The text box keeps the focus.
            event.preventDefault();
            onPick(choice);
          }}
        >
          <code>{choice.label}</code>
          <span className="clip muted">{choice.about}</span>
        </div>
      ))}
    </div>
  );
}
