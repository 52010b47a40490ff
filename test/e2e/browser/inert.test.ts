import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { panel, sees } from "../../support/browser.ts";
import { scripted } from "../../support/hosts.ts";

/** Another origin, which counts its visitors. */
async function elsewhere() {
  const visits = [];
  const server = createServer((request, response) => response.end(String(visits.push(request.url))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, visits };
}

const markup = (url) => `<img src="${url}/tag.png" onerror="window.ran = 1">

<script>window.ran = 1</script>

<style>body { background: url(${url}/style.png) }</style><iframe src="${url}/frame"></iframe>

<form action="${url}/form"><button>Sign in</button></form> <svg onload="window.ran = 1"></svg>

[plain](javascript:window.ran=1) [mixed]( JaVaScRiPt:window.ran=1) [entity](&#106;avascript:window.ran=1)
<javascript:window.ran=1> [data](data:text/html,hello) [near](//127.0.0.1/x) [inside](#/settings) [named][ref]

![pixel](${url}/pixel.png) &lt;b&gt;escaped&lt;/b&gt; [docs](${url}/docs)

[ref]: javascript:window.ran=1

The end.`;

test("HTML, scripts, javascript: links and remote images in an agent's output stay text", async () => {
  const { url, visits } = await elsewhere();
  const title = `<img src="${url}/title.png">`;
  const { page, go, ...s } = await panel({ agents: [scripted()] }, { session: { title } });
  const node = { id: "echo", subagent: "acp", node_summary: title, prompt_template: markup(url) };
  const { run_id } = await s.dag([node], { task_summary: title });

  for (const route of ["?instance=acp/echo", `/runs/${run_id}/graph/echo`, `/runs/${run_id}/result`]) {
    await go(`/s/${s.id}${route}`);
    await page.reload();
    const output = page.locator(".markdown");
    await sees(output, "The end.");
    await sees(output, "<script>window.ran = 1</script>");
    await sees(output, "<b>escaped</b>");
    expect(await output.locator("img, script, style, iframe, form, svg, b").count()).toBe(0);
    const links = await output.locator("a").evaluateAll((all) => all.map(({ href, rel }) => [href, rel]));
    expect(links.filter(([href, rel]) => !href.startsWith(url) || rel !== "noopener noreferrer")).toEqual([]);
    await output.getByRole("link", { name: "[image: pixel]" }).waitFor();
    await output.getByText("plain", { exact: true }).click();
    expect(await page.evaluate(() => [window.ran, document.images.length])).toEqual([undefined, 1]);
    expect(await page.getByRole("heading", { level: 1 }).innerText()).toBe(title);
  }
  expect(visits).toEqual([]);
});

test("markup that did get onto the page could run and load nothing", async () => {
  const { url, visits } = await elsewhere();
  const { page: checked } = await panel();
  // A second tab, since a breach of the policy in the first would fail the test.
  const page = await checked.context().newPage();
  await page.goto(new URL(checked.url()).origin);
  await page.evaluate((address) => {
    window.refused = new Set();
    addEventListener("securitypolicyviolation", (event) => window.refused.add(event.effectiveDirective));
    const html = `<img src="${address}/a" onerror="window.ran = 1"><script>window.ran = 1</script><iframe src="${address}/b"></iframe>`;
    document.body.append(document.createRange().createContextualFragment(html));
    fetch(`${address}/c`).catch(() => {});
  }, url);
  await expect
    .poll(() => page.evaluate(() => [...window.refused].sort()))
    .toEqual(["connect-src", "frame-src", "img-src", "script-src-attr", "script-src-elem"]);
  expect([await page.evaluate(() => window.ran), visits]).toEqual([undefined, []]);
});
