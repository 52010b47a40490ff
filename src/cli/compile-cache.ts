// Commands share the host's compile cache. They create no home for its sake.
import { existsSync } from "node:fs";
import { enableCompileCache } from "node:module";
import { join } from "node:path";
import { resolveHome } from "../../protocol/serve-file.ts";

const cache = join(resolveHome(), "cache");
if (existsSync(cache)) enableCompileCache(cache);
