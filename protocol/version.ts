import manifest from "../package.json" with { type: "json" };

export const VERSION: string = manifest.version;

/** Raised when a method or an event changes in a way that breaks clients. */
export const SCHEMA_VERSION = "1";
