// Exports spans over OTLP. The OpenTelemetry libraries load with this file.
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT_CONTEXT, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, type SpanExporter, TracerProvider } from "@opentelemetry/sdk-trace";
import { messageOf } from "../../../protocol/errors.ts";
import { VERSION } from "../../../protocol/version.ts";
import type { Sessions } from "../../core/lifecycle/session-manager.ts";
import type { Session } from "../../core/session/session.ts";
import { batchOptions, sampler, spanLimits } from "./sdk-options.ts";
import { setting, wantsContent } from "./settings.ts";
import { type Finished, SessionSpans } from "./spans.ts";

const LAST_EXPORT_MS = 3000;

const idOf = (name: string, digits: number) => hash("sha256", name).slice(0, digits);

async function openExporter(): Promise<SpanExporter> {
  if (!(setting("TRACES_EXPORTER") ?? "otlp").includes("otlp")) throw new Error('OTEL_TRACES_EXPORTER must be "otlp".');
  const protocol = setting("EXPORTER_OTLP_TRACES_PROTOCOL") ?? setting("EXPORTER_OTLP_PROTOCOL") ?? "http/protobuf";
  if (protocol !== "http/protobuf" && protocol !== "http/json")
    throw new Error(
      `The protocol is "${protocol}". Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to http/protobuf or http/json.`,
    );
  // The library would fall back to its default address, and send the spans where nobody meant them to go.
  const endpoint = setting("EXPORTER_OTLP_TRACES_ENDPOINT") ?? setting("EXPORTER_OTLP_ENDPOINT");
  if (endpoint && !(/^https?:\/\//.test(endpoint) && URL.canParse(endpoint)))
    throw new Error("The OTLP endpoint must be a URL that starts with http:// or https://.");
  const { OTLPTraceExporter } = await (protocol === "http/json"
    ? import("@opentelemetry/exporter-trace-otlp-http")
    : import("@opentelemetry/exporter-trace-otlp-proto"));
  // A host that stops sends its whole queue at once.
  return new OTLPTraceExporter({ concurrencyLimit: Infinity });
}

/** `doctor` shows a failure until an export succeeds. */
function reporting(exporter: SpanExporter, sessions: Sessions): SpanExporter {
  let notice = "";
  return {
    shutdown: () => exporter.shutdown(),
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        const cause = result.error && (messageOf(result.error) || (result.error as NodeJS.ErrnoException).code);
        const now = result.code ? `Traces did not reach the OTLP endpoint: ${cause ?? "it kept refusing"}` : "";
        if (now !== notice) sessions.notices.delete(notice);
        notice = now;
        if (notice) sessions.report(notice);
        done(result);
      }),
  };
}

/** Ids are hashes of names in the journal, so that the spans from before and after a restart make one trace. */
export class Tracing {
  readonly #provider: TracerProvider;
  readonly #tracer: Tracer;
  #next = { traceId: "", spanId: "" };
  #sampling = { traceId: "", traceFlags: 0 };

  private constructor(exporter: SpanExporter) {
    this.#provider = new TracerProvider({
      resource: defaultResource()
        .merge(resourceFromAttributes({ "service.name": "rookery", "service.version": VERSION }))
        .merge(detectResources({ detectors: [envDetector] })),
      idGenerator: { generateTraceId: () => this.#next.traceId, generateSpanId: () => this.#next.spanId },
      sampler: sampler(),
      spanLimits: spanLimits(),
      spanProcessors: [new BatchSpanProcessor({ exporter, ...batchOptions() })],
    });
    this.#tracer = this.#provider.getTracer("rookery", VERSION);
  }

  /** Wrong settings cost the traces and give a notice. The host runs all the same. */
  static async start(sessions: Sessions): Promise<Tracing | undefined> {
    try {
      return new Tracing(reporting(await openExporter(), sessions));
    } catch (error) {
      sessions.report(`No traces are exported. ${messageOf(error)}`);
      return undefined;
    }
  }

  attach(session: Session): void {
    const spans = new SessionSpans(session, wantsContent(), (finished) => this.#export(finished));
    session.observers.push((entry, work) => {
      try {
        spans.observe(entry, work);
      } catch (error) {
        session.background(error);
      }
    });
  }

  async close(): Promise<void> {
    await Promise.race([this.#provider.shutdown().catch(() => {}), sleep(LAST_EXPORT_MS, undefined, { ref: false })]);
  }

  #export({ root, id, parent, name, kind, attributes, startTime, endTime, failure }: Finished): void {
    const traceId = idOf(root, 32);
    this.#next = { traceId, spanId: idOf(id, 16) };
    // Children end first, so the sampler is asked about their root with a span that is never ended.
    if (parent && this.#sampling.traceId !== traceId)
      this.#sampling = this.#tracer.startSpan(root, {}, ROOT_CONTEXT).spanContext();
    const context = parent
      ? trace.setSpanContext(ROOT_CONTEXT, { ...this.#sampling, spanId: idOf(parent, 16) })
      : ROOT_CONTEXT;
    const span = this.#tracer.startSpan(name, { kind, attributes, startTime: new Date(startTime) }, context);
    if (failure)
      span.setAttribute("error.type", failure.type).setStatus({ code: SpanStatusCode.ERROR, message: failure.text });
    span.end(new Date(endTime));
  }
}
