// Cloudflare's code mode on workerd: runs the posted code, whose one tool calls the benchmarks' server.
import { DynamicWorkerExecutor } from './index.js';

export default {
  async fetch(request, env) {
    const read = async (given) => {
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'read', arguments: given } });
      const reply = await env.SERVER.fetch('http://server/mcp', { method: 'POST', body });
      return (await reply.json()).result.content[0].text;
    };
    const executor = new DynamicWorkerExecutor({ loader: env.LOADER });
    const { code } = await request.json();
    const { result } = await executor.execute(code, [{ name: 'codemode', fns: { read } }]);
    return Response.json({ output: result });
  },
};
