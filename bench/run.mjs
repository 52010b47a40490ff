// Runs each *.bench.mjs, or only those named: npm run bench -- graphs
import { readdirSync } from "node:fs";
import { cpus } from "node:os";

const wanted = process.argv.slice(2);
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}\n`);
for (const file of readdirSync(new URL(".", import.meta.url))) {
  const [, name] = /^(.*)\.bench\.mjs$/.exec(file) ?? [];
  if (!name || (wanted.length && !wanted.includes(name))) continue;
  const { default: measure } = await import(`./${file}`);
  await measure((what, figure) => console.log(`${what}: ${figure}`));
}
