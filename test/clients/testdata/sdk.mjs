// agent-sandbox's TypeScript SDK, which speaks only to sandboxd, through its tunnel to the router.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { SandboxClient } from "agentic-sandbox-client";

const client = new SandboxClient({
  namespace: process.env.NAMESPACE,
  quiet: true,
  sandboxd: { connectivity: "router-port-forward", routerNamespace: "agent-sandbox-system" },
});
const sandbox = await client.createSandbox("python-sandbox-pool");
const { commands, files, watcher } = sandbox;
const sh = (line, options) => commands.run("sh", ["-c", line], options);
const read = async (path) => Buffer.from(await files.read(path)).toString();

async function run() {
  assert.equal((await sandbox.health()).status, "ok");
  assert.equal((await sandbox.metadata()).env.PATH, undefined);
  assert.equal((await commands.run("hostname")).stdout.trim(), process.env.SPARE);
  await files.mkdir("a/b", { parents: true, mode: "0750" });
  assert.deepEqual(await sh("echo $WORD $PWD; echo oops >&2; exit 3", { env: { WORD: "in" }, cwd: "a" }), {
    stdout: "in /workspace/a\n",
    stderr: "oops\n",
    exitCode: 3,
  });
  await assert.rejects(commands.run("no-such-program"), { code: "not_found" });
  await assert.rejects(sh("true", { cwd: "../etc" }), { code: "permission_denied" });
}

async function moveFiles() {
  const content = randomBytes(3 << 20);
  await files.writeStream("a/100% é.bin", new Blob([content]).stream(), { mode: "0600" });
  await files.copy("a/100% é.bin", "a/b/copy");
  assert.ok(content.equals(Buffer.from(await new Response(await files.readStream("a/b/copy")).arrayBuffer())));
  const { name, size, type, mode } = await files.stat("a/100% é.bin");
  assert.deepEqual({ name, size, type, mode }, { name: "100% é.bin", size: content.length, type: "file", mode: "0600" });
  assert.equal((await files.stat("a/b")).mode, "0750");
  const names = async (options) => (await files.list("a", options)).entries.map((entry) => entry.name).sort();
  assert.deepEqual(await names({ recursive: true }), ["100% é.bin", "b", "b/copy"]);
  assert.deepEqual(await names({ recursive: true, maxDepth: 1 }), ["100% é.bin", "b"]);

  await files.write("log", "one ", { createOnly: true });
  await files.write("log", "two", { append: true });
  await assert.rejects(files.write("log", "again", { createOnly: true }), { code: "FAILED_PRECONDITION" });
  await assert.rejects(files.move("log", "a/b/copy"), { code: "CONFLICT" });
  await files.move("log", "a/b/copy", { overwrite: true });
  assert.equal(await read("a/b/copy"), "one two");
  await assert.rejects(files.read("log"), { code: "NOT_FOUND" });

  await files.extract("unpacked", new Blob([execFileSync("tar", ["-c", "-C", import.meta.dirname, "package.json", "src"])]).stream());
  assert.equal(JSON.parse(await read("unpacked/package.json")).name, "agentic-sandbox-client");
  assert.equal((await sh("test -s unpacked/src/index.ts")).exitCode, 0);
  await assert.rejects(files.delete("unpacked"), { code: "CONFLICT" });
  await files.delete("unpacked", { recursive: true });
  assert.deepEqual([await files.exists("a"), await files.exists("unpacked")], [true, false]);
}

// until reads a process's output up to a pattern, and leaves the rest for the next call.
async function until(process, pattern) {
  let output = "";
  for await (const event of process.events) {
    output += event.type === "exit" ? `exit ${event.exitCode}` : Buffer.from(event.data).toString();
    if (pattern.test(output)) return output;
  }
  assert.fail(`${JSON.stringify(output)} lacks ${pattern}`);
}

async function interact() {
  const counter = await commands.start("sh", ["-c", "read word; echo got $word; wc -c"]);
  await counter.write("this\n");
  await until(counter, /^got this\n$/);
  await counter.write(randomBytes(3 << 20));
  await counter.closeStdin();
  await until(counter, /^3145728\nexit 0$/);

  const terminal = await commands.start("sh", [], { pty: { cols: 100, rows: 30 } });
  await terminal.write("stty size\n");
  await until(terminal, /30 100/);
  await terminal.resize({ cols: 120, rows: 40 });
  await terminal.write("stty size; exit 7\n");
  await until(terminal, /40 120.*exit 7$/s);

  const sleeper = await commands.start("sleep", ["600"]);
  await assert.rejects(sleeper.resize({ cols: 1, rows: 1 }), { code: "failed_precondition" });
  await sleeper.signal("SIGINT");
  assert.deepEqual(await sleeper.wait(), { exitCode: 130 });

  const abandoned = await commands.start("sh", ["-c", "sleep 600 & echo $!; wait"]);
  const child = (await until(abandoned, /\n/)).trim();
  await abandoned.close();
  assert.equal((await sh(`while kill -0 ${child}; do sleep 0.1; done`)).exitCode, 0);
}

async function watch() {
  await assert.rejects(watcher.watch("absent").next(), { code: "not_found" });
  // Nothing says when a watch is in place, so a file is touched until that is seen.
  const toucher = await commands.start("sh", ["-c", "until [ -e seen ]; do touch a/b/probe; sleep 0.2; done"]);
  const seen = new Set();
  for await (const event of watcher.watch("a", { recursive: true, signal: AbortSignal.timeout(120_000) })) {
    if (seen.size === 0) {
      await sh("touch seen; echo x >a/b/new; chmod 600 a/b/new; mv a/b/new a/renamed; rm a/renamed");
    }
    seen.add(`${event.type} ${event.path}`);
    if (event.type === "remove") break;
  }
  await toucher.wait();
  for (const want of ["create a/b/new", "write a/b/new", "chmod a/b/new", "rename a/b/new", "create a/renamed", "remove a/renamed"]) {
    assert.ok(seen.has(want), `${[...seen]} lacks ${want}`);
  }
}

try {
  for (const part of [run, moveFiles, interact, watch]) await part();
} finally {
  await sandbox.close();
}
console.log("done");
