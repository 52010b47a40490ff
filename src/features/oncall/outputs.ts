// Fetches what a trial has left on its machine.
import { isUtf8 } from "node:buffer";
import { isOpen } from "../../../protocol/methods/oncall/text.ts";
import { type Campaign, type Trial, trialDir } from "./campaign.ts";
import type { Machines } from "./machines.ts";
import { dataIn, line } from "./ssh.ts";

const MAX_EXCERPT = 1024 * 1024;
const MAX_FILES = 200;
const ACTION_SECONDS = 60;

/** A character that is only half written is left for the next read. */
function wholeCharacters(bytes: Buffer): Buffer {
  const last = /[\xc0-\xff][\x80-\xbf]*$/.exec(bytes.subarray(-3).toString("latin1"))?.[0].length;
  return last && !isUtf8(bytes.subarray(-last)) ? bytes.subarray(0, -last) : bytes;
}

export async function readLog(machines: Machines, campaign: Campaign, trial: Trial, offset: number) {
  const over = !isOpen(trial) || campaign.endedAt !== undefined;
  const script = [line("excerpt", `${trialDir(campaign, trial)}/log`, offset, MAX_EXCERPT)];
  const { numbers, bytes } = dataIn(await machines.run(campaign.plan.connection, script));
  const [from = 0, size = 0] = numbers;
  const ended = over && from + bytes.length >= size;
  const whole = ended ? bytes : wholeCharacters(bytes);
  return { trial: trial.id, text: whole.toString(), offset: from + whole.length, size, ended };
}

export async function listOutputs(machines: Machines, campaign: Campaign, trial: Trial): Promise<string[]> {
  const script = ['echo "@ data 0"', `${line("ls", "-Ap", `${trialDir(campaign, trial)}/out`)} | head -n ${MAX_FILES}`];
  return dataIn(await machines.run(campaign.plan.connection, script))
    .bytes.toString()
    .split("\n")
    .filter(Boolean);
}

export async function runAction(machines: Machines, campaign: Campaign, trial: Trial, command: string) {
  const script = [line("act", trialDir(campaign, trial), ACTION_SECONDS, command)];
  const { numbers, bytes } = dataIn(await machines.run(campaign.plan.connection, script, ACTION_SECONDS * 1.5));
  return { exit_code: numbers[0] ?? 0, output: bytes.toString() };
}
