// Reads the standard variables without loading any library. Like the libraries, it reads the process's own.
export const setting = (name: string) => process.env[`OTEL_${name}`]?.trim().toLowerCase() || undefined;

export function wantsTraces(): boolean {
  if (setting("SDK_DISABLED") === "true") return false;
  const exporters = setting("TRACES_EXPORTER")?.split(/\s*,\s*/);
  if (exporters) return exporters.some((name) => name !== "none");
  return Boolean(setting("EXPORTER_OTLP_TRACES_ENDPOINT") ?? setting("EXPORTER_OTLP_ENDPOINT"));
}

export function wantsContent(): boolean {
  return /^(true|span_only|span_and_event)$/.test(setting("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") ?? "");
}
