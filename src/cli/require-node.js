// Plain JavaScript in old syntax, so that any Node can run it.
if (Number.parseInt(process.versions.node, 10) < 26) {
  console.error(`Rookery needs Node 26 or later, and this is Node ${process.versions.node}.`);
  process.exit(2);
}
