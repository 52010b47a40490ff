import { SIGN_IN_PATH } from "../../protocol/panel.ts";
import { packageFile } from "../../records/package-files.ts";
import { bearerOf, type Route, sendJson } from "./routes.ts";
import { browserCredential } from "./sign-in.ts";

/** Whatever agents' text gets onto the page, it can run nothing, load nothing and send nothing. */
const policyFor = (host: string | undefined) =>
  [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "font-src 'self'",
    `connect-src 'self' ws://${host}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; ");

export const panelRoute: Route = {
  path: /^\/(icon\.svg|assets\/[\w.-]+)?$/,
  async handle({ request, response }) {
    const { default: sirv } = await import("sirv");
    response.setHeader("content-security-policy", policyFor(request.headers.host));
    response.setHeader("x-content-type-options", "nosniff");
    response.setHeader("referrer-policy", "no-referrer");
    response.setHeader("cross-origin-opener-policy", "same-origin");
    // Nothing here is worth fetching in parts, and sirv throws on a range that runs backwards.
    request.headers.range = undefined;
    // `dev` looks at the disk each time, so an upgrade under a running host serves the new files.
    sirv(packageFile("dist", "panel"), { dev: true, etag: true })(request, response);
  },
};

export const signInRoute: Route = {
  path: new RegExp(`^${SIGN_IN_PATH}$`),
  handle({ request, response, host, credentials, identity }) {
    if (request.method !== "POST") return sendJson(response, 405, { error: "Use POST." });
    if (identity && !identity.scope) return sendJson(response, 200, {});
    if (host.nonces.redeem(bearerOf(request) ?? ""))
      return sendJson(response, 200, { credential: browserCredential(credentials.token) });
    sendJson(response, 401, { error: "This link has been used or has expired. `rookery url` makes a new one." });
  },
};
