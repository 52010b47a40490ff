// npm run test:agents [-- vitest's arguments]
import { installAgents, runOffline } from "./sandbox.mjs";

const vitest = ["node_modules/vitest/vitest.mjs", "run", "--config", "test/agents/vitest.config.ts"];
process.exitCode = runOffline([...vitest, ...process.argv.slice(2)], await installAgents()).status ?? 1;
