import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ ...JSON.parse(process.env.CONFIG).mcpServers.sandbox, env: process.env }));
console.log((await client.listTools()).tools.map((tool) => tool.name).sort().join(" "));
for (const [name, input] of [
  ["write_file", { path: "answer.py", content: "print(6 * 7, open('/proc/version').read())" }],
  ["run_command", { command: "python3 answer.py" }],
]) {
  console.log((await client.callTool({ name, arguments: input }, undefined, { timeout: 300_000 })).content[0].text);
}
await client.close();
