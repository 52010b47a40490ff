import { Command } from "commander";
import { VERSION } from "../../protocol/version.ts";
import { addAdapterCommands } from "../adapters/commands.ts";
import { addWorkerCommand } from "../features/cluster/commands.ts";
import { addServerCommands } from "../features/mcp-client/commands.ts";
import { addOncallCommands } from "../features/oncall/commands.ts";
import { addRewindCommands } from "../features/rewind/commands.ts";
import { addScheduleCommands } from "../features/schedules/commands.ts";
import { addSearchCommands } from "../features/search/commands.ts";
import { addMergeCommand } from "../features/workspaces/commands.ts";
import { addReviewCommands } from "../features/workspaces/review-commands.ts";
import { addChatCommand } from "./commands/chat.ts";
import { addCompletionCommand } from "./commands/completion.ts";
import { addGcCommand } from "./commands/gc.ts";
import { addGrantCommands } from "./commands/grants.ts";
import { addHostCommands } from "./commands/host.ts";
import { addInstanceCommands } from "./commands/instance.ts";
import { addPanelCommands } from "./commands/panel.ts";
import { addSetupCommands } from "./commands/setup.ts";
import { addWaitCommand } from "./commands/wait.ts";
import { addWatchingCommands } from "./commands/watching.ts";
import { addWorkCommands } from "./commands/work.ts";
import { addWorkflowCommands } from "./commands/workflow.ts";

export function createProgram(): Command {
  const program = new Command("rookery")
    .description("Watch, steer and talk to sub-agents.")
    .version(VERSION)
    .option("--json", "print the result as JSON")
    .option("--session <id>", "the session to use (default: your latest in this project)")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();

  for (const add of [
    addPanelCommands,
    addChatCommand,
    addWorkCommands,
    addWaitCommand,
    addGrantCommands,
    addInstanceCommands,
    addWorkflowCommands,
    addWatchingCommands,
    addSearchCommands,
    addOncallCommands,
    addAdapterCommands,
    addScheduleCommands,
    addReviewCommands,
    addMergeCommand,
    addRewindCommands,
    addGcCommand,
    addSetupCommands,
    addServerCommands,
    addHostCommands,
    addWorkerCommand,
    addCompletionCommand,
  ])
    add(program);
  return program;
}
