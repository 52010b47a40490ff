// The SDK reads no variables itself, so the standard ones become its options here.
import {
  AlwaysOffSampler,
  AlwaysOnSampler,
  ParentBasedSampler,
  type Sampler,
  type SpanLimits,
  TraceIdRatioBasedSampler,
} from "@opentelemetry/sdk-trace";
import { setting } from "./settings.ts";

/** The usual 2,048 would drop most of a large fan-out of quick tasks. */
const QUEUED_SPANS = 32_768;

/** As the specification asks, a value that makes no sense counts as unset. */
function numberSetting(name: string, max = Infinity): number | undefined {
  const value = Number(setting(name));
  return value >= 0 && value <= max ? value : undefined;
}

export function sampler(): Sampler {
  const name = setting("TRACES_SAMPLER") ?? "parentbased_always_on";
  let root: Sampler = new AlwaysOnSampler();
  if (name.endsWith("always_off")) root = new AlwaysOffSampler();
  if (name.endsWith("traceidratio")) root = new TraceIdRatioBasedSampler(numberSetting("TRACES_SAMPLER_ARG", 1) ?? 1);
  return name.startsWith("parentbased_") ? new ParentBasedSampler({ root }) : root;
}

export const batchOptions = () => ({
  maxQueueSize: numberSetting("BSP_MAX_QUEUE_SIZE") ?? QUEUED_SPANS,
  maxExportBatchSize: numberSetting("BSP_MAX_EXPORT_BATCH_SIZE"),
  scheduledDelayMillis: numberSetting("BSP_SCHEDULE_DELAY"),
  exportTimeoutMillis: numberSetting("BSP_EXPORT_TIMEOUT"),
});

const attributeLimit = (name: string) => numberSetting(`SPAN_ATTRIBUTE_${name}`) ?? numberSetting(`ATTRIBUTE_${name}`);

export const spanLimits = (): SpanLimits => ({
  attributeValueLengthLimit: attributeLimit("VALUE_LENGTH_LIMIT"),
  attributeCountLimit: attributeLimit("COUNT_LIMIT"),
});
