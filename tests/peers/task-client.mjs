// A client on the TypeScript SDK 2.x that takes tasks, and prints what it saw.
// Arguments: a job; then a URL and a key, or `stdio` and a command.
// A job has a `call` or a `taskId`, and an `answer` for each question. Its task is followed unless `then` is
// `leave` or `cancel`. With `watch` it takes no tasks, and asks for progress.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const [jobText, where, ...rest] = process.argv.slice(2);
const job = JSON.parse(jobText);
const transport = where === 'stdio'
  ? new StdioClientTransport({ command: rest[0], args: rest.slice(1), env: process.env })
  : new StreamableHTTPClientTransport(new URL(where), { requestInit: { headers: { authorization: `Bearer ${rest[0]}` } } });
const tasks = new TasksClientExtension();
const client = new Client({ name: 'test', version: '1' }, {
  capabilities: { elicitation: {} },
  extensions: job.then === 'watch' ? [] : [tasks],
  versionNegotiation: { mode: 'auto' },
});

async function watch() {
  const progress = [];
  const result = await client.callTool(job.call, { onprogress: (step) => progress.push(step) });
  return { result, progress };
}

async function follow() {
  const called = job.call && (await tasks.callTool(job.call));
  if (called?.kind === 'result') return called;
  const taskId = job.taskId ?? called.task.taskId;
  if (job.then === 'leave') return { taskId };
  const first = (await tasks.get(taskId)).status;
  if (job.then === 'cancel') await tasks.cancel(taskId);
  const asked = [];
  async function onUpdate({ inputRequests = {} }) {
    for (const [key, { params }] of Object.entries(inputRequests)) {
      asked.push(params.message);
      await tasks.update(taskId, { [key]: job.answer });
    }
  }
  return { ...(await tasks.waitFor(taskId, { onUpdate })), first, asked };
}

await client.connect(transport);
const seen = await (job.then === 'watch' ? watch() : follow()).catch(({ code, message }) => ({ error: `${code} ${message}` }));
console.log(JSON.stringify(seen));
await client.close();
