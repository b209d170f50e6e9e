// A server on the TypeScript SDK 2.x whose tools answer with tasks. Arguments: `stdio`, `json` or `sse`.
import { setTimeout } from 'node:timers/promises';
import { McpServer, inputRequired } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { z } from 'zod';
import { QUESTION, text } from './common.mjs';
import { serve } from './serve-2.mjs';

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

serve(server);
