// An agent's client on the TypeScript SDK 1.x. It prints the listing, and then makes the call on each line of stdin.
// Arguments: a URL and a key, or `stdio` and a command. A question gets the `answer` of its call's line.
import { createInterface } from 'node:readline';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const [where, ...rest] = process.argv.slice(2);
const transport = where === 'stdio'
  ? new StdioClientTransport({ command: rest[0], args: rest.slice(1), env: process.env })
  : new StreamableHTTPClientTransport(new URL(where), { requestInit: { headers: { authorization: `Bearer ${rest[0]}` } } });
const client = new Client({ name: 'test', version: '1' }, { capabilities: { elicitation: {} } });
let current;
client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
  current.asked.push(params.message);
  return current.answer;
});
await client.connect(transport);
console.log(JSON.stringify(await client.listTools()));
for await (const line of createInterface(process.stdin)) {
  current = { ...JSON.parse(line), asked: [] };
  const result = await client.callTool({ name: current.name, arguments: current.arguments });
  console.log(JSON.stringify({ ...result, asked: current.asked }));
}
await client.close();
