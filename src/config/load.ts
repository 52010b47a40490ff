import { join } from "node:path";
import {
  type Config,
  type ConfigFile,
  configFile,
  DEFAULT_LIMITS,
  type McpServerConfig,
} from "../../protocol/config.ts";
import type { Home } from "../../records/home.ts";
import { readUserFile } from "../lib/files.ts";
import { checkDocument, type Document, parseJsonDocument, refuseIn } from "./document.ts";
import { type McpServerList, mcpServersIn, parseMcpFile } from "./mcp-servers.ts";
import { SetupFiles } from "./setup-files.ts";
import type { Trust } from "./trust.ts";

export function checkConfig(document: Document): ConfigFile {
  const config = checkDocument(configFile, { ...document, value: document.value ?? {} });
  const names = config.agents?.map(({ name }) => name) ?? [];
  const twice = names.findIndex((name, i) => names.indexOf(name) < i);
  return twice < 0
    ? config
    : refuseIn(document, [{ path: ["agents", twice, "name"], message: `"${names[twice]}" is used twice.` }]);
}

export const parseConfig = (file: string, text: string) => checkConfig(parseJsonDocument(file, text));

/** A project can add to the home's `deny`, and take nothing away. */
function addedUp(under: ConfigFile["deny"], over: ConfigFile["deny"]): ConfigFile["deny"] {
  if (!under || !over) return under ?? over;
  const both = (key: keyof typeof under) => [...(under[key] ?? []), ...(over[key] ?? [])];
  return { commands: both("commands"), hosts: both("hosts"), paths: both("paths"), tools: both("tools") };
}

type Layer = Omit<ConfigFile, "mcpServers"> & Pick<Config, "mcpServers">;

function merge(under: Layer, over: Layer): Layer {
  const replaced = new Set(over.agents?.map((entry) => entry.name));
  return {
    ...under,
    ...over,
    providers: { ...under.providers, ...over.providers },
    models: {
      ...under.models,
      ...over.models,
      aliases: { ...under.models?.aliases, ...over.models?.aliases },
      prices: { ...under.models?.prices, ...over.models?.prices },
    },
    mcpServers: { ...under.mcpServers, ...over.mcpServers },
    allow: { ...under.allow, ...over.allow },
    deny: addedUp(under.deny, over.deny),
    limits: { ...under.limits, ...over.limits },
    agents: [...(under.agents ?? []).filter((entry) => !replaced.has(entry.name)), ...(over.agents ?? [])],
  };
}

function combine(layers: Layer[]): Config {
  const merged = layers.reduce(merge, {});
  const limits = Object.entries(merged.limits ?? {}).filter(([, value]) => value !== undefined);
  return { ...merged, limits: { ...DEFAULT_LIMITS, ...Object.fromEntries(limits) } };
}

/** The servers that the home's and the project's files define, trusted or not. A file that is invalid has none. */
export function serversOnFile(home: Home, workdir: string): McpServerConfig[] {
  const files = new SetupFiles();
  const inConfig = (text: string, file: string) => mcpServersIn(parseJsonDocument(file, text));
  return [
    files.read(home.file("config.json"), "servers", {}, inConfig),
    files.read(join(workdir, ".mcp.json"), "servers", {}, parseMcpFile),
    files.read(join(workdir, ".rookery", "config.json"), "servers", {}, inConfig),
  ].flatMap((list) => Object.values(list?.servers ?? {}));
}

/** From the bottom up: the home's config, the project's `.mcp.json` and config if trusted, and an embedding program's. */
export function loadConfig(home: Home, trust: Trust, workdir: string | undefined, embedded: ConfigFile) {
  const files = new SetupFiles(trust);
  const homeFile = home.file("config.json");
  const serversOf = (file: string, list: McpServerList | undefined) => {
    for (const problem of list?.problems ?? []) files.skip(file, "servers", problem);
    return { mcpServers: list?.servers };
  };
  const layerOf = (file: string, text: string): Layer => {
    const document = parseJsonDocument(file, text);
    return { ...checkConfig(document), ...serversOf(file, mcpServersIn(document)) };
  };
  const layers = [layerOf(homeFile, readUserFile(homeFile) ?? "")];
  const mcpFile = workdir && join(workdir, ".mcp.json");
  if (mcpFile) layers.push(serversOf(mcpFile, files.read(mcpFile, "servers", { needsTrust: true }, parseMcpFile)));
  const top = { ...embedded, ...serversOf("config", mcpServersIn({ value: embedded, locate: () => "config" })) };
  const projectFile = workdir && join(workdir, ".rookery", "config.json");
  const project = projectFile && projectFile !== homeFile ? readUserFile(projectFile) : undefined;
  if (projectFile && project !== undefined) {
    const trusted = trust.covers(projectFile, project);
    if (trusted) layers.push(layerOf(projectFile, project));
    files.reports.push({ path: projectFile, kind: "config", status: trusted ? "read" : "waiting" });
  }
  return {
    config: combine([...layers, top]),
    hostLimits: combine([layers[0] ?? {}, top]).limits,
    files,
  };
}
