import type { Feature } from "../feature.ts";
import { Outbox } from "./outbox.ts";

export const notify: Feature = {
  hooks: {
    // Before recovery, since recovery itself may find work that needs the user.
    beforeRecovery: (session) => session.service(Outbox).open(),
    hasUnfinished: (session) => !session.service(Outbox).isEmpty,
  },
};
