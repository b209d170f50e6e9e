// Lists and calls a tool with the TypeScript SDK 1.x client, which speaks the `initialize` era.
// Arguments: a URL and a key, or `stdio` and a command.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const [where, ...rest] = process.argv.slice(2);
const transport = where === 'stdio'
  ? new StdioClientTransport({ command: rest[0], args: rest.slice(1), env: process.env })
  : new StreamableHTTPClientTransport(new URL(where), { requestInit: { headers: { authorization: `Bearer ${rest[0]}` } } });
const client = new Client({ name: 'test', version: '1' });
await client.connect(transport);
const { tools } = await client.listTools();
const result = await client.callTool({ name: 'private.test.arithmetic.add', arguments: { terms: [1, 2] } });
console.log(JSON.stringify({ tools, result }));
await client.close();
