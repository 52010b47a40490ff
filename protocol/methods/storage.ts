import * as z from "zod";
import { count, method, optionalFlag, text } from "../common.ts";
import { sessionRow } from "../views.ts";

export const storageMethods = {
  "storage.sizes": method(
    "The disk space that the home takes, by folder, largest first.",
    {},
    { bytes: count, sessions: count, parts: z.array(z.object({ name: text, bytes: count })) },
  ),
  "storage.gc": method(
    "Deletes the sessions in which nothing has happened for so long, but for those with unfinished work, or files that can't be brought back.",
    { older_than_seconds: count.nonnegative(), dry_run: optionalFlag },
    {
      bytes: count,
      deleted: z.array(sessionRow.extend({ bytes: count })),
      kept: z.array(sessionRow.extend({ reason: text })),
    },
  ),
};
