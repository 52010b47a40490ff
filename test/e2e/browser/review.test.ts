import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { git, gitRepo, read, writeFiles } from "../../support/files.ts";
import { fn } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

const CART = "export function total(items) {\n  // Prices are in cents.\n  return items.length;\n}\n";
const summed = (start) => CART.replace("items.length", `items.reduce((sum, { price }) => sum + price, ${start})`);
const writer = (name, run) => fn(name, run, { readOnly: false });
const button = (scope, name) => scope.getByRole("button", { name, exact: true });
const confirm = async (page, name) => {
  await button(page, name).first().click();
  await button(page.getByRole("dialog"), name).click();
};

test("line comments go out as one follow-up, the next look has what is new, and a checked commit lands", async () => {
  const prompts = [];
  const agent = writer("writer", ({ prompt, workdir }) => {
    prompts.push(prompt);
    writeFiles(
      workdir,
      prompts.length > 1 ? { "cart.js": summed(0) } : { "cart.js": summed(1), 'a "b".md': "# Sums\n" },
    );
    return "Done.";
  });
  const { page, ...s } = await panel({ agents: [agent] }, { workdir: gitRepo({ "cart.js": CART }) });
  const { task_id } = await s.spawn("writer", "Sum", {
    task_summary: "Sum the prices",
    isolation: "worktree",
    wait: true,
  });
  await s.go(`/s/${s.id}/changes/${task_id}`);
  await sees(page.locator(".hljs-keyword"), "return");
  await button(page, "Comment on line 3 of cart.js").click();
  await page.keyboard.type("Start at zero");
  await button(page, "Side by side").click();
  await button(page, 'Comment on line 1 of a "b".md').click();
  await page.keyboard.type("Say more");
  const pair = page.locator(".cells", { hasText: "items.length" }).locator("code");
  expect(await pair.allInnerTexts()).toEqual([CART, summed(1)].map((text) => text.split("\n")[2]));
  await page.reload();
  expect(await page.getByLabel("Your comment on line 3").inputValue()).toBe("Start at zero");
  await checkLooks(page, "comments");

  await button(page, "Send 2 comments").click();
  await sees(page, "sum + price, 0");
  expect(prompts.slice(1)).toEqual([expect.stringMatching(/Say more.*cart.js:3\n> .*price, 1\);\nStart at zero/s)]);
  expect(await page.locator(".file-heading b").allInnerTexts()).toEqual(["cart.js"]);
  await sees(page.locator(".review h2"), "Sum the prices");
  await button(page, "Since your comments").click();
  await sees(page, "# Sums");

  await button(page, "Merge").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Message").fill("Add up prices");
  await dialog.getByLabel("Check", { exact: true }).fill("echo $((40 + 2)); exit 1");
  await button(dialog, "Merge").click();
  await sees(dialog.locator("pre"), "42");
  expect(read(s.workdir, "cart.js")).toBe(CART);
  await checkLooks(page, "merge");
  await dialog.getByLabel("Check", { exact: true }).fill("grep price cart.js");
  await dialog.getByLabel("New branch").fill("sums");
  await button(dialog, "Merge").click();
  await sees(dialog, "grep price cart.js passed");
  expect([git(s.workdir, "log", "-1", "--format=%s", "sums"), read(s.workdir, "cart.js")]).toEqual([
    "Add up prices\n",
    CART,
  ]);
});

test("several merge in the order ticked, a conflict goes back to its agent, and a change can be discarded", async () => {
  const agent = writer("writer", ({ prompt, workdir }) => {
    writeFiles(workdir, { "cart.js": summed(/^\d$/.test(prompt) ? prompt : "1 + 2") });
    return "Done.";
  });
  const { page, ...s } = await panel({ agents: [agent] }, { workdir: gitRepo({ "cart.js": CART }) });
  for (const n of "123")
    await s.spawn("writer", n, { task_summary: `Start at ${n}`, isolation: "worktree", wait: true });
  await s.go(`/s/${s.id}/changes`);
  const tick = (n) => page.getByLabel(`Select Start at ${n}`).click();
  await tick(3);
  await confirm(page, "Discard");
  await sees(page.getByRole("dialog"), /git /);
  await button(page, "Done").click();
  await sees(page, /^discarded$/);

  await tick(2);
  await tick(1);
  await checkLooks(page, "changes");
  await button(page, "Merge").click();
  await page.getByLabel("back to the agent").check();
  await button(page.getByRole("dialog"), "Merge").click();
  await sees(page, "merge again");
  expect(read(s.workdir, "cart.js")).toBe(summed(2));
  await checkLooks(page, "merged");
  await button(page, "Done").click();
  await page.getByRole("main").getByRole("link", { name: "Start at 1" }).click();
  await sees(page, "price, 1 + 2");
  await sees(page, /^unmerged$/);
  await confirm(page, "Merge");
  await sees(page, "Merged as");
  expect(read(s.workdir, "cart.js")).toBe(summed("1 + 2"));
});

test("of 10,000 changed lines, only those in sight are built", async () => {
  const files = (value) =>
    Object.fromEntries(
      Array.from({ length: 10 }, (_, file) => [
        `f${file}.ts`,
        Array.from({ length: 500 }, (_, line) => `export const f${file}_${line} = ${value};\n`).join(""),
      ]),
    );
  const agent = writer("writer", ({ workdir }) => writeFiles(workdir, files('"new"')) && "Done.");
  const { page, ...s } = await panel({ agents: [agent] }, { workdir: gitRepo(files(0)) });
  const { task_id } = await s.spawn("writer", "Rewrite", { wait: true });
  await s.go(`/s/${s.id}/changes/${task_id}`);
  await sees(page, "f0_0 = 0");
  await button(page, "Side by side").click();
  await page.getByLabel("Go to a file").selectOption("f9.ts");
  await sees(page, 'f9_0 = "new"');
  expect(await page.locator(".cell").count()).toBeLessThan(400);
});

test("a competition's attempts are side by side, and keeping one discards the rest", async () => {
  const agents = ["alpha", "beta", "gamma"].map((name, i) =>
    writer(name, ({ workdir }) => writeFiles(workdir, { "cart.js": summed(i) }) && "Done."),
  );
  const { page, ...s } = await panel(
    { agents },
    { workdir: gitRepo({ "cart.js": CART }), session: { permissions: "full" } },
  );
  await s.say(undefined, `/compete Sum the prices agents=alpha,beta,gamma check="grep -c ', 0)' cart.js"`);
  await sees(page, "check passed");
  await checkLooks(page, "compete-card");
  await page.getByRole("link", { name: "Changes", exact: true }).click();
  await page.getByRole("link", { name: "Compare 3 attempts" }).click();
  const [alpha, beta] = ["A: alpha", "B: beta"].map((name) => page.getByRole("region", { name }));
  await sees(alpha, "Check passed");
  await sees(beta, "Check failed");
  await sees(beta, "price, 1");
  await checkLooks(page, "compete");
  await confirm(page, "Keep");
  await button(page, "Done").click();
  await sees(beta, /^discarded$/);
  await alpha.getByRole("link", { name: "Review and merge" }).click();
  await confirm(page, "Merge");
  await sees(page, "Merged as");
  expect(read(s.workdir, "cart.js")).toBe(summed(0));
});

test("a new instance can start from a branch", async () => {
  const workdir = gitRepo({ "cart.js": CART });
  git(workdir, "branch", "earlier");
  git(writeFiles(workdir, { "cart.js": summed(0) }), "commit", "-am", "Sum");
  const model = await mockModel(({ afterTool, last }) =>
    afterTool ? `It has ${/items\.\w+/.exec(last)}` : uses("read_file", { path: "cart.js" }),
  );
  const { page, ...s } = await panel(model.config, { workdir });
  await button(page, "Create one").click();
  await page.getByRole("dialog").getByRole("combobox").first().selectOption("general");
  await page.getByLabel("Handle").fill("old");
  await page.getByLabel("Start from").fill("earlier");
  await checkLooks(page, "instance-from");
  await button(page.getByRole("dialog"), "Create").click();
  await page.getByLabel("Message general/old").waitFor();
  expect((await s.say({ agent: "general", handle: "old" }, "Read it")).output).toBe("It has items.length");
});
