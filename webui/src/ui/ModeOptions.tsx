import { MODES, type Mode } from "../../../protocol/enums.ts";

const MEANINGS: Record<Mode, string> = {
  "read-only": "changes nothing",
  ask: "asks before edits and commands",
  edit: "edits freely, asks before commands",
  full: "never asks",
};

/** The options of a menu of permission modes. */
export function ModeOptions() {
  return MODES.map((mode) => (
    <option key={mode} value={mode}>
      {mode}: {MEANINGS[mode]}
    </option>
  ));
}
