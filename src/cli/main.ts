#!/usr/bin/env node
import "./require-node.js";

// Loaded only now, since an older Node can't parse the rest.
import("./compile-cache.ts").then(() => import("./run.ts"));
