// A server on the TypeScript SDK 2.x. Arguments: `stdio`, `json` or `sse`.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';
import { QUESTION, addCommonTools, listen, text } from './common.mjs';

function server() {
  const mcp = new McpServer({ name: 'typescript-2', version: '1.0.0' });
  addCommonTools(mcp, z.object);
  const region = z.string().meta({ 'x-mcp-header': 'Region' });
  mcp.registerTool('locate', { inputSchema: z.object({ region }) }, (args) => text(args.region));
  mcp.registerTool('confirm', { inputSchema: z.object({}) }, (_args, context) => {
    const answer = context.mcpReq.inputResponses?.colour;
    if (answer) return text(answer.content?.colour ?? answer.action);
    return inputRequired({ inputRequests: { colour: inputRequired.elicit(QUESTION) } });
  });
  return mcp;
}

const mode = process.argv[2];
if (mode === 'stdio') {
  serveStdio(server);
} else {
  listen(createServer(toNodeHandler(createMcpHandler(server, { responseMode: mode }))));
}
