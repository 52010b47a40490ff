import { homedir } from "node:os";
import { expect, test } from "vitest";
import { allowsCommand, commandDenial } from "../../../src/core/rules/commands.ts";
import { matchingHost, matchingPath } from "../../../src/core/rules/patterns.ts";

const ALLOW = ["npm test *", "git status", "CI=1 make *", "rm build/*", "make a && make b", "tail *", "job >/dev/null"];

test.each([
  "npm test",
  "npm  test -- -t 'a; b' src/*.ts",
  '"npm" test 2>&1 | tail -5',
  "git status && (npm test >/dev/null; git status)\n",
  "CI=1 make all",
  "rm build/*",
  "make a && make b",
])("allows %j", (line) => expect(allowsCommand(ALLOW, line)).toBe(true));

test.each([
  "",
  "npm tests",
  "git status --short",
  "npm test; touch x",
  "npm test & touch x",
  "npm test\ntouch x",
  "npm test $(touch x)",
  'npm test "`touch x`"',
  "npm test <(touch x)",
  "npm test $HOME",
  "npm test > x",
  "npm test >& x",
  "npm test &>/dev/null touch x",
  "(npm test) > x",
  "npm test 'open",
  "NODE_OPTIONS=-r npm test",
  "PATH=.; npm test",
  "npm() { tail; }; npm test",
  "rm build/a",
  "rm build/* src",
  "make a",
  "job",
])("doesn't allow %j", (line) => expect(allowsCommand(ALLOW, line)).toBe(false));

const DENY = ["git push *", "npm\u00a0publish", "rm -rf *", "kubectl * --force", "cat *.pem"];

test.each([
  "git push",
  "true && /usr/bin/git 'push' origin",
  "git -C . push",
  "A=1 g\\it push",
  "echo $(git push)",
  "for r in a b; do git push $r; done",
  "sudo -u me env A=1 git push",
  "bash -lc 'cd x; git push'",
  "eval 'git push'",
  'sh -c "$SCRIPT"',
  "npm publish --tag next",
  "rm x -rf",
  "kubectl delete pod --force",
  "cat -n a.txt key.pem",
  "git $VERB",
  "sudo -u me $COMMAND",
  "find . -exec $COMMAND {} +",
  "echo git push | sh -e",
  "$GIT push",
  "git {push,}",
  "echo 'open",
])("denies %j", (line) => expect(commandDenial(DENY, line)).toContain("deny.commands"));

test.each([
  "git stash push",
  "git log --grep push",
  "echo git push",
  'git commit -m "$(date) git push"',
  "rm x",
  "find $DIR -name x -exec wc {} +",
  "bash --version",
  "sh -c 'echo a'",
  "cat <<EOF\ngit push\nEOF",
  "timeout 5 npm test $FILE",
  "bash build.sh $TARGET",
])("doesn't deny %j", (line) => expect(commandDenial(DENY, line)).toBeUndefined());

test("host patterns", () => {
  const hosts = ["Example.com", "*.cdn.test", "localhost:8080"];
  const covered = (url: string, anyPort?: boolean) => matchingHost(hosts, url, anyPort) !== undefined;
  for (const url of ["https://example.com/a", "http://example.com./", "https://a.b.cdn.test", "http://localhost:8080"])
    expect(covered(url), url).toBe(true);
  for (const url of ["https://a.example.com", "https://example.com:8443", "https://xcdn.test", "http://localhost", "x"])
    expect(covered(url), url).toBe(false);
  expect(covered("https://example.com:8443", true)).toBe(true);
});

test.each([
  ["*.{pem,key}", "/w[1]/.a/b.pem", true],
  [".env", "/w[1]/app/.env", true],
  ["secrets/", "/w[1]/secrets/a/b", true],
  ["./docs/*.md", "/w[1]/docs/a.md", true],
  ["docs/*.md", "/w[1]/app/docs/a.md", false],
  ["docs/**", "/w[1]/docs-old/a.md", false],
  ["caf\u00e9/", "/w[1]/cafe\u0301/a", true],
  ["cafe\u0301/", "/w[1]/caf\u00e9/a", true],
  ["../lib", "/lib/a", true],
  ["*.pem", "/other/a.pem", false],
  ["~/no-such-folder", `${homedir()}/no-such-folder/a`, true],
])("path pattern %s on %s", (pattern, path, covered) => {
  expect(matchingPath([pattern], "/w[1]", path) !== undefined).toBe(covered);
});
