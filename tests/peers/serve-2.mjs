// Serves a server of the TypeScript SDK 2.x as the first argument says: `stdio`, `json` or `sse`.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { listen } from './common.mjs';

export function serve(server) {
  const mode = process.argv[2];
  if (mode === 'stdio') serveStdio(server);
  else listen(createServer(toNodeHandler(createMcpHandler(server, { responseMode: mode }))));
}
