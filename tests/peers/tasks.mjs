// A server on the TypeScript SDK 2.x whose tools answer with tasks. Arguments: `stdio`, `json` or `sse`.
import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';
import { QUESTION, listen, text } from './common.mjs';

const store = new InMemoryTaskStore();
let created = 0;

const JOBS = {
  work: (task) => task.complete(text('done')),
  fail: (task) => task.fail({ code: -32000, message: 'it broke' }),
  async ask(task) {
    const { colour } = await task.requireInput({ colour: inputRequired.elicit(QUESTION) });
    await task.complete(text(colour.content?.colour ?? colour.action));
  },
};

function server() {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 50 });
  const mcp = new McpServer({ name: 'tasks', version: '1.0.0' }, { extensions: [tasks] });
  for (const [name, job] of Object.entries(JOBS)) {
    mcp.registerTool(name, { inputSchema: z.object({ ms: z.number() }) }, async ({ ms }, context) => {
      const task = await tasks.create(context);
      created++;
      setTimeout(ms).then(() => job(store.handle(task.taskId))).catch(console.error);
      return task;
    });
  }
  mcp.registerTool('count', { inputSchema: z.object({}) }, () => text(`${created}`));
  return mcp;
}

const mode = process.argv[2];
if (mode === 'stdio') {
  serveStdio(server);
} else {
  listen(createServer(toNodeHandler(createMcpHandler(server, { responseMode: mode }))));
}
