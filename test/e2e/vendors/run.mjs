// npm run test:agents [-- vitest's arguments]
import { installAgents, runOffline } from "./sandbox.mjs";

const vitest = ["node_modules/vitest/vitest.mjs", "run", "--project", "vendors", "--maxWorkers", "2"];
process.exitCode = runOffline([...vitest, ...process.argv.slice(2)], await installAgents()).status ?? 1;
