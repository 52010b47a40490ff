import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { nkeys } from "@nats-io/transport-node";
import { expect, inject, test } from "vitest";
import { read, tempDir, writeFiles } from "../../support/files.ts";
import { embedded, rookery } from "../../support/hosts.ts";
import { hostConfig, startNats, startWorker } from "./support.ts";

const works = async (s) => expect((await s.spawn("agent", "hello", { wait: true })).output).toBe("hello");

async function refusal(...args) {
  const home = tempDir();
  const { code, stderr } = await rookery(["worker", ...args], { home, cwd: home });
  expect(code).not.toBe(0);
  return stderr;
}

test("a password works from the URL or the environment, and is shown nowhere", async () => {
  const password = "p@ss/word,kept-quiet";
  const nats = await startNats(["-js", "--user", "rook", "--pass", password]);
  const withPassword = (given) => nats.url.replace("//", `//rook:${encodeURIComponent(given)}@`);
  const worker = await startWorker(nats, undefined, { env: { NATS_USER: "rook", NATS_PASSWORD: password } });
  const s = await embedded(hostConfig({ cluster: { nats: withPassword(password) } }));
  await works(s);
  const refused = await refusal("--nats", withPassword("wrong-kept-quiet"));
  expect(refused).toContain(`Can't use NATS at ${nats.url}: Authorization Violation`);
  const shown = [
    refused,
    await refusal("--nats", withPassword(password).replace("nats:", "http:")),
    worker.output(),
    JSON.stringify(await s.call("cluster.status")),
    (await s.spawn("agent", "env", { wait: true })).output,
    read(s.home, "sessions", s.id, "journal.jsonl"),
  ];
  expect(shown.join()).not.toContain("kept-quiet");
});

/** The JWT by which `issuer` vouches for `subject`. */
function vouch(issuer, subject, nats) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const claims = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { ...nats, version: 2 } };
  const signed = `${encode({ typ: "JWT", alg: "ed25519-nkey" })}.${encode(claims)}`;
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString("base64url")}`;
}

test("a credentials file signs in to a server that an operator runs", async () => {
  const [operator, user] = [nkeys.createOperator(), nkeys.createUser()];
  const [system, account] = [nkeys.createAccount(), nkeys.createAccount()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };
  const block = (name, content) => `-----BEGIN ${name}-----\n${content}\n------END ${name}------\n\n`;
  const creds =
    block("NATS USER JWT", vouch(account, user, { type: "user", ...unlimited })) +
    block("USER NKEY SEED", Buffer.from(user.getSeed()));
  const server = {
    operator: vouch(operator, operator, { type: "operator" }),
    system_account: system.getPublicKey(),
    resolver: "MEMORY",
    resolver_preload: {
      [system.getPublicKey()]: vouch(operator, system, { type: "account" }),
      [account.getPublicKey()]: vouch(operator, account, { type: "account", limits }),
    },
  };
  const home = tempDir({
    "server.conf": JSON.stringify(server, null, 1),
    "user.creds": creds,
    "windows.creds": `\ufeff${creds.replaceAll("\n", "\r\n")}`,
  });
  const nats = await startNats(["-js", "-c", join(home, "server.conf")]);
  await startWorker(nats, undefined, { creds: join(home, "windows.creds") });
  await works(await embedded(hostConfig({ cluster: { nats: nats.url, creds: "user.creds" } }), { home }));
  expect(await refusal("--nats", nats.url)).toContain("Authorization Violation");
  expect(await refusal("--nats", nats.url, "--creds", "absent.creds")).toContain("absent.creds");
});

test("TLS checks the server's certificate, and shows the client's", async () => {
  const home = tempDir();
  const file = (name) => join(home, name);
  const certify = (name, ...more) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", `${name}.key`];
    const args = ["req", "-x509", ...key, "-subj", `/CN=${name}`, "-out", `${name}.pem`, ...more];
    execFileSync(inject("openssl"), args, { cwd: home, stdio: "pipe" });
  };
  const signed = ["-CA", "ca.pem", "-CAkey", "ca.key"];
  certify("ca");
  certify("stranger");
  certify("server", ...signed, "-addext", "subjectAltName=IP:127.0.0.1");
  certify("client", ...signed);
  const tls = { cert_file: file("server.pem"), key_file: file("server.key"), ca_file: file("ca.pem"), verify: true };
  writeFiles(home, { "server.conf": JSON.stringify({ tls: { ...tls, timeout: 30 } }, null, 1) });
  const url = (await startNats(["-js", "-c", file("server.conf")])).url.replace("nats:", "tls:");

  const flags = { tlsca: file("ca.pem"), tlscert: file("client.pem"), tlskey: file("client.key") };
  await startWorker({ url }, undefined, flags);
  const cluster = { nats: url, tls: { ca: "ca.pem", cert: "client.pem", key: "client.key" } };
  await works(await embedded(hostConfig({ cluster }), { home }));
  expect(await refusal("--nats", url, "--tlsca", file("stranger.pem"))).toMatch(/Can't use NATS.*certificate/);
  expect(await refusal("--nats", url, "--tlsca", flags.tlsca)).toContain("Can't use NATS");
});

test("a worker refuses a server that lacks the TLS it asked for, or JetStream", async () => {
  const { url } = await startNats([]);
  expect(await refusal("--nats", url.replace("nats:", "tls:"))).toMatch(/Can't use NATS.*tls/i);
  expect(await refusal("--nats", url)).toContain("it has no JetStream. Start it with -js");
});
