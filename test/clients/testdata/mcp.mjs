// The reference MCP client, with its default timeout of 60 seconds for each call.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ ...JSON.parse(process.env.CONFIG).mcpServers.sandbox, env: process.env }));
const call = async (name, input, options) => (await client.callTool({ name, arguments: input }, undefined, options)).content;
const text = async (...args) => (await call(...args))[0].text;

try {
  const tools = (await client.listTools()).tools.map((tool) => tool.name).sort().join(" ");
  assert.equal(tools, "edit_file list_files list_processes read_file read_process run_command start_process stop_process write_file");
  for (let tries = 0; tries < 4 && /still starting/.test(await text("list_files", {})); tries++);

  await call("write_file", { path: "/tmp/answer.py", content: "print(6 * 6, open('/proc/version').read())" });
  await call("edit_file", { path: "/tmp/answer.py", old_text: "* 6", new_text: "* 7" });
  assert.match(await text("run_command", { command: "python3 /tmp/answer.py" }), /^exit code 0.*42 .*gvisor/s);
  await call("write_file", { path: "/workspace/a.txt", content: "here" });
  assert.match(await text("run_command", { command: "cat a.txt" }), /here$/);
  assert.match(await text("write_file", { path: "/etc/a.txt", content: "" }), /permission denied|read-only/i);
  assert.match(await text("run_command", { command: `wc -c <<'EOF'\n${"0123456789abc\n".repeat(10_000)}EOF` }), /\n140000\n$/);

  const gif = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
  const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  for (const [mimeType, data] of [["image/png", png], ["image/gif", gif]]) {
    await call("run_command", { command: `echo ${data} | base64 -d >picture` });
    assert.deepEqual((await call("read_file", { path: "picture" }))[1], { type: "image", mimeType, data });
  }

  const [, server] = (await text("start_process", { command: "python3 -m http.server 8080" })).match(/^started process (\w+)/);
  assert.match(await text("run_command", { command: "curl -fsS --retry 60 --retry-all-errors --retry-delay 1 localhost:8080/a.txt" }), /stdout:\nhere/);
  assert.match(await text("read_process", { id: server }), /^still running.*GET \/a.txt/s);
  assert.match(await text("stop_process", { id: server }), /^exit code 143/);

  const progress = [];
  const first = await text("run_command", { command: "echo began; sleep 70; echo ended" }, { onprogress: (note) => progress.push(note.message) });
  console.log(first, `\n${progress.length} notifications, the last: ${progress.at(-1)}`);
  assert.match(progress.at(-1), /^Running for .*: began$/);
  const [, id] = first.match(/^still running, as process (run-\d+).*began/s);
  assert.equal(await text("read_process", { id }), "exit code 0\n\nstdout:\nended\n");
} finally {
  await client.close();
}
