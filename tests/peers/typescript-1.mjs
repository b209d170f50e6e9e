// A server on the TypeScript SDK 1.x, which knows only `initialize`.
// Arguments: `stdio`, `sessions`, `stateless`, or `http+sse` for the transport of 2024-11-05.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { QUESTION, addCommonTools, listen, text } from './common.mjs';

const open = new Map();

function server() {
  const mcp = new McpServer({ name: 'typescript-1', version: '1.0.0' });
  addCommonTools(mcp, (shape) => shape);
  // Over HTTP, the SDK sends this question on the session's own stream and not on the call's.
  mcp.registerTool('confirm', {}, async () => {
    const answer = await mcp.server.elicitInput(QUESTION);
    return text(answer.content?.colour ?? answer.action);
  });
  mcp.registerTool('hang_up', {}, () => mcp.close());
  mcp.registerTool('expire_sessions', {}, () => {
    const count = open.size;
    open.clear();
    return text(`${count}`);
  });
  return mcp;
}

async function handle(request, response) {
  const session = request.headers['mcp-session-id'];
  let transport = open.get(session);
  if (session && !transport) return response.writeHead(404).end();
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: process.argv[2] === 'sessions' ? randomUUID : undefined,
      onsessioninitialized: (id) => open.set(id, transport),
      onsessionclosed: (id) => open.delete(id),
    });
    await server().connect(transport);
  }
  return transport.handleRequest(request, response);
}

async function handleSse(request, response) {
  const url = new URL(request.url, 'http://127.0.0.1');
  if (request.method === 'GET') {
    const transport = new SSEServerTransport('/messages', response);
    open.set(transport.sessionId, transport);
    transport.onclose = () => open.delete(transport.sessionId);
    return server().connect(transport);
  }
  const transport = open.get(url.searchParams.get('sessionId'));
  return transport ? transport.handlePostMessage(request, response) : response.writeHead(404).end();
}

if (process.argv[2] === 'stdio') {
  await server().connect(new StdioServerTransport());
} else {
  listen(createServer(process.argv[2] === 'http+sse' ? handleSse : handle));
}
