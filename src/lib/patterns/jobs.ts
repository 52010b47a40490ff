// Everything that runs a pattern from a user or a model. Arguments and results cross threads, so they are plain data.
import { Validator } from "@cfworker/json-schema";
import * as z from "zod";
import { check } from "../../../protocol/validate.ts";

type Schema = Record<string, unknown>;

export const jobs = {
  /** The first group of a match, or else all of it. */
  find(pattern: string, text: string): string | undefined {
    const match = new RegExp(pattern, "m").exec(text);
    return match?.[1] ?? match?.[0];
  },

  validate: (schema: Schema, value: unknown) => new Validator(schema, { shortCircuit: false }).validate(value).errors,

  /** Unlike `validate`, this fills in defaults. */
  parse: (schema: Schema, value: unknown) => check(z.fromJSONSchema(schema), value),
};

export type Jobs = typeof jobs;

export interface JobRequest {
  name: keyof Jobs;
  args: unknown[];
  timeout: number;
}

export type JobReply = { value: unknown } | { error: string; timedOut: boolean };
