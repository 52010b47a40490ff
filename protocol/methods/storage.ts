import * as z from "zod";
import { method, number, optionalBoolean, string } from "../common.ts";
import { sessionRow } from "../views.ts";

export const storageMethods = {
  "storage.sizes": method(
    "The disk space that the home takes, by folder, largest first.",
    {},
    { bytes: number, sessions: number, parts: z.array(z.object({ name: string, bytes: number })) },
  ),
  "storage.gc": method(
    "Deletes the sessions in which nothing has happened for so long, but for those with unfinished work, or files that can't be brought back.",
    { older_than_seconds: number.nonnegative(), dry_run: optionalBoolean },
    {
      bytes: number,
      deleted: z.array(sessionRow.extend({ bytes: number })),
      kept: z.array(sessionRow.extend({ reason: string })),
    },
  ),
};
