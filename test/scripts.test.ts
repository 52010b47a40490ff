// These share one process, since loading the host, the sandbox and a model's client takes longer than most of them.
import "./scripts/api.cases.ts";
import "./scripts/examples.cases.ts";
import "./scripts/outside-agents.cases.ts";
import "./scripts/presets.cases.ts";
import "./scripts/research.cases.ts";
import "./scripts/resume.cases.ts";
