import { test } from "vitest";
import { raceSteers } from "../../support/steer-race.ts";

test.each(["general", "acp"])("1,000 steers to %s race the end of a reply", (agent) => raceSteers(agent, 1000));
