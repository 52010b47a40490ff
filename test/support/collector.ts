import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";

const plain = ({ arrayValue, ...value }) => (arrayValue ? arrayValue.values.map(plain) : Object.values(value)[0]);
const attributesOf = ({ attributes }) => Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)]));

export function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(`OTEL_${name}`, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** An OTLP/HTTP collector on loopback, and the variables that point at it. */
export async function collector(variables = {}) {
  const requests = [];
  const answer = { status: 200 };
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await buffer(request) });
    response.writeHead(answer.status).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  setVariables({ EXPORTER_OTLP_ENDPOINT: url, EXPORTER_OTLP_PROTOCOL: "http/json", ...variables });
  const spans = () =>
    requests
      .flatMap(({ body }) => JSON.parse(body).resourceSpans)
      .flatMap(({ resource, scopeSpans }) =>
        scopeSpans[0].spans.map((span) => ({
          ...span,
          // JSON leaves out a field that has its default.
          status: { code: 0, ...span.status },
          attributes: attributesOf(span),
          resource: attributesOf(resource),
        })),
      );
  return { requests, answer, spans };
}

/** Each span with the names of those above it. */
export function paths(spans) {
  const path = ({ name, parentSpanId, traceId }) =>
    parentSpanId
      ? `${path(spans.find((each) => each.spanId === parentSpanId && each.traceId === traceId))} > ${name}`
      : name;
  return spans.map(path).sort();
}
