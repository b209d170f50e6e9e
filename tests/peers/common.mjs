// What the servers on both TypeScript SDKs offer alike.
import { z } from 'zod';

export const QUESTION = {
  message: 'Which colour?',
  requestedSchema: { type: 'object', properties: { colour: { type: 'string', default: 'blue' } } },
};

export const text = (value) => ({ content: [{ type: 'text', text: value }] });

export function addCommonTools(mcp, object) {
  mcp.registerTool('echo', { inputSchema: object({ text: z.string() }) }, (args) => text(args.text));
  mcp.registerTool('fail', { inputSchema: object({}) }, () => ({ ...text('it failed'), isError: true }));
  const schemas = { inputSchema: object({ a: z.number(), b: z.number() }), outputSchema: object({ sum: z.number() }) };
  mcp.registerTool('add', schemas, ({ a, b }) => ({ ...text(`${a + b}`), structuredContent: { sum: a + b } }));
  mcp.registerResource('greeting', 'peer://greeting', {}, (uri) => ({ contents: [{ uri: uri.href, text: 'hello' }] }));
}

// Prints the URL, and exits when the test that started it is gone.
export function listen(http) {
  http.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
  process.stdin.on('end', () => process.exit()).resume();
}
