// The host's side of the panel. test/e2e/browser/ has the pages.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SIGN_IN_PATH } from "../../protocol/panel.ts";
import { read, tempDir } from "../support/files.ts";
import { embedded, scripted } from "../support/hosts.ts";

test("a link signs in once, and its credential outlives the host", async () => {
  const s = await embedded({ agents: [scripted()] }, { listen: { port: 0 } });
  const signIn = (secret) =>
    fetch(`http://${new URL(s.host().server.url).host}${SIGN_IN_PATH}`, {
      method: "POST",
      headers: { authorization: `Bearer ${secret}` },
    });
  const { nonce } = await s.call("panel.nonce");
  const { credential } = await (await signIn(nonce)).json();
  const { ROOKERY_TOKEN: token } = JSON.parse((await s.spawn("acp", "env", { wait: true })).output);
  expect(token).toBeTruthy();
  const extended = credential.replace(/\d+/, (expiry) => Number(expiry) + 1);
  for (const secret of [nonce, token, extended, ""]) expect((await signIn(secret)).status).toBe(401);
  await s.restart();
  expect((await signIn(credential)).status).toBe(200);
});

test("settings change only their own values in a config as people save it, and can name an agent found on PATH", async () => {
  const lines = ["{", "\t// Mine.", '\t"models": { "judge": "openai/old" },', '\t"limits": { "depth": 3 },', "}", ""];
  const [home, bin] = [tempDir({ "config.json": `\ufeff${lines.join("\r\n")}` }), tempDir()];
  writeFileSync(join(bin, "opencode"), "#!/bin/sh\n", { mode: 0o755 });
  const s = await embedded({}, { home, env: { PATH: bin } });
  expect((await s.call("settings.get")).agents).toEqual(["opencode", "general"]);

  const saved = await s.call("settings.save", { default_agent: "opencode", models: { judge: "openai/new" } });
  expect(saved.default_agent).toBe("opencode");
  const text = read(home, "config.json");
  expect(text).toContain('\t// Mine.\r\n\t"models": { "judge": "openai/new" },\r\n');
  expect(text).not.toMatch(/[^\r]\n/);
  await expect(s.call("settings.save", { default_agent: "nobody" })).rejects.toThrow('"nobody" is not');
  expect(read(home, "config.json")).toBe(text);
});
