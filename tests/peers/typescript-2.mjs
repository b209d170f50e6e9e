// A server on the TypeScript SDK 2.x. Arguments: `stdio`, `json` or `sse`.
import { McpServer, inputRequired } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { QUESTION, addCommonTools, text } from './common.mjs';
import { serve } from './serve-2.mjs';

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

serve(server);
