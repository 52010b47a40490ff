import { Download } from "lucide-react";
import type { Params } from "../../../protocol/methods.ts";
import { tell } from "../lib/actions.ts";
import { call } from "../lib/connection.ts";
import { Button } from "../ui/Button.tsx";
import { Notice } from "../ui/States.tsx";

type Preset = Params<"subagents.install">["agent"];

/** The vendor's agent that the host offers to install, if this is such an offer. */
export const presetIn = (detail: string) =>
  / Run `rookery agents add (\w+)`\.$/.exec(detail)?.[1] as Preset | undefined;

async function install(agent: Preset): Promise<void> {
  tell(`Installed ${(await call("subagents.install", { agent })).package}.`);
}

/** What an agent still needs, with a button where the host can see to it. */
export function Fix({ detail }: { detail: string }) {
  const preset = presetIn(detail);
  const action = preset && (
    <Button icon={Download} action={() => install(preset)}>
      Install from npm
    </Button>
  );
  return (
    <Notice tone="waiting" action={action}>
      {detail}
    </Notice>
  );
}
