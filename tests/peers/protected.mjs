// A server on the TypeScript SDK 1.x that takes only tokens from `oidc-provider`, on another port.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import Provider from 'oidc-provider';
import { listen, text } from './common.mjs';

// The provider prints notices, and stdout is for the URL.
console.info = console.error;

const authority = createServer().listen(0, '127.0.0.1');
await once(authority, 'listening');
const issuer = `http://127.0.0.1:${authority.address().port}`;
const provider = new Provider(issuer, {
  scopes: ['openid', 'offline_access', 'tools'],
  rotateRefreshToken: true,
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, resource) => ({ scope: 'tools', audience: resource }),
    },
  },
});
authority.on('request', provider.callback());

async function handle(request, response) {
  const origin = `http://${request.headers.host}`;
  const resource = `${origin}/mcp`;
  if (request.url === '/metadata') {
    const metadata = { resource, authorization_servers: [issuer], scopes_supported: ['tools'] };
    return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(metadata));
  }
  const token = await provider.AccessToken.find(request.headers.authorization?.replace('Bearer ', ''));
  if (token?.aud !== resource) {
    return response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${origin}/metadata"` }).end();
  }
  const mcp = new McpServer({ name: 'protected', version: '1.0.0' });
  mcp.registerTool('whoami', {}, () => text(token.accountId));
  mcp.registerTool('expire', {}, () => token.destroy().then(() => text('expired')));
  const transport = new StreamableHTTPServerTransport({});
  await mcp.connect(transport);
  return transport.handleRequest(request, response);
}

listen(createServer(handle));
