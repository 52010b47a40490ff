import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { read } from "../../support/files.ts";
import { rookery, served } from "../../support/hosts.ts";
import { listen } from "../../support/model.ts";
import { statefulServer } from "../../support/stateful-server.mjs";
import { toolUser } from "../../support/tool-user.ts";

/** An MCP server behind OAuth 2.1, with registration, PKCE, resource indicators and rotating refresh tokens. */
async function protectedServer() {
  const state = { clients: new Map(), codes: new Map(), access: undefined, refresh: undefined, denies: false };
  const answer = statefulServer();
  const base = await listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, base);
    const body = await text(request);
    const send = (status, value, headers) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
    if (pathname === "/resource") return send(200, { resource: `${base}/mcp`, authorization_servers: [`${base}/as`] });
    if (pathname === "/.well-known/oauth-authorization-server/as")
      return send(200, {
        issuer: `${base}/as`,
        authorization_endpoint: `${base}/as/authorize`,
        token_endpoint: `${base}/as/token`,
        registration_endpoint: `${base}/as/register`,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      });
    if (pathname === "/as/register") {
      const client = { ...JSON.parse(body), client_id: randomUUID() };
      state.clients.set(client.client_id, client);
      return send(201, client);
    }
    if (pathname === "/as/authorize") {
      const asked = Object.fromEntries(searchParams);
      const isKnown = state.clients.get(asked.client_id)?.redirect_uris.includes(asked.redirect_uri);
      if (!isKnown || asked.resource !== `${base}/mcp` || asked.scope !== "notes") return send(400, {});
      const code = randomUUID();
      state.codes.set(code, asked);
      const query = new URLSearchParams({
        state: asked.state,
        ...(state.denies ? { error: "access_denied" } : { code }),
      });
      return send(302, {}, { location: `${asked.redirect_uri}?${query}` });
    }
    if (pathname === "/as/token") {
      const given = Object.fromEntries(new URLSearchParams(body));
      const asked = state.codes.get(given.code);
      state.codes.delete(given.code);
      const isValid = asked
        ? asked.code_challenge === hash("sha256", given.code_verifier, "base64url") &&
          asked.redirect_uri === given.redirect_uri
        : state.refresh && given.refresh_token === state.refresh;
      if (!isValid) return send(400, { error: "invalid_grant" });
      Object.assign(state, { access: randomUUID(), refresh: randomUUID() });
      return send(200, { token_type: "Bearer", access_token: state.access, refresh_token: state.refresh });
    }
    if (pathname !== "/mcp") return send(404, {});
    if (!state.access || request.headers.authorization !== `Bearer ${state.access}`)
      return send(401, {}, { "www-authenticate": `Bearer resource_metadata="${base}/resource", scope="notes"` });
    if (request.method !== "POST") return send(405, {});
    const reply = answer(JSON.parse(body));
    return reply ? send(200, JSON.parse(reply)) : response.writeHead(202).end();
  });
  return Object.assign(state, { url: `${base}/mcp` });
}

test("a sign-in lasts through a restart and an expiry, its tokens are secrets, and it can be ended", async () => {
  const server = await protectedServer();
  const s = await toolUser({ session: { permissions: "full" } }, { mcpServers: { s: { url: server.url } } });
  const name = { name: "s" };
  const signIn = async () => {
    const { url } = await s.call("mcp.login", name);
    const callback = new URL(url).searchParams.get("redirect_uri");
    expect((await fetch(`${callback}?code=x&state=another`)).status).toBe(400);
    await fetch(url);
    return s.call("mcp.wait_login", name);
  };
  const probe = async () => (await s.call("mcp.list")).servers[0];
  expect((await probe()).problem).toContain("rookery servers login s");
  expect(server.clients.size).toBe(0);

  expect(await signIn()).toEqual({ ok: true });
  expect(await s.use("mcp__s__count")).toBe("count 1");
  expect(statSync(join(s.home, "mcp-logins.json")).mode & 0o077).toBe(0);

  server.denies = true;
  expect((await signIn()).problem).toContain("access_denied");
  server.denies = false;
  await s.restart();
  server.access = undefined;
  expect(await s.use("mcp__s__count")).toBe("count 2");
  expect(await s.use("shell", { command: `echo "$(<${s.home}/mcp-logins.json)"` })).toContain(
    '"refresh_token":"[secret]"',
  );
  for (const token of [server.access, server.refresh])
    expect(read(s.home, "sessions", s.id, "journal.jsonl")).not.toContain(token);

  Object.assign(server, { access: undefined, refresh: undefined });
  expect(await s.use("mcp__s__count")).toContain("rookery servers login s");
  await signIn();
  expect(await s.use("mcp__s__count")).toBe("count 3");

  expect(await s.call("mcp.logout", name)).toEqual({ ok: true });
  expect(read(s.home, "mcp-logins.json")).toBe("{}");
  expect((await probe()).status).toBe("failed");
  expect(await s.use("mcp__s__count")).not.toContain("count 4");
});

test("the command line signs in, and shows the server as ready", async () => {
  const { url } = await protectedServer();
  const { home, workdir: cwd } = await served({ mcpServers: { s: { url } } });
  const login = rookery(["servers", "login", "s", "--no-open"], { home, cwd });
  const [printed] = await once(login.child.stderr, "data");
  await fetch(/http\S+/.exec(printed)[0]);
  expect(await login).toMatchObject({ code: 0, stdout: 'Signed in to "s".\n' });
  expect(await rookery(["servers"], { home, cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/s +ready/),
  });
});
