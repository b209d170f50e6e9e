// A scripted stdio server, for faults. Its arguments name its quirks, and it appends every
// line that it reads to `received.log` in its folder.
import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const has = (quirk) => process.argv.includes(quirk);
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const say = (id, value) => send({ id, result: { content: [{ type: 'text', text: `${value}` }] } });
const die = (words) => process.stderr.write(words, () => process.exit(3));
const asked = new Map();
const confirming = [];
let gathered = [];

const tools = {
  pid: (id) => say(id, process.pid),
  env: (id) => say(id, JSON.stringify({ ...process.env, cwd: process.cwd() })),
  raw: (id, args) => console.log(`{"jsonrpc":"2.0","result":${args.text},"id":${id}}`),
  hang: () => {},
  unterminated: (id) => process.stdout.write('Working...', () => say(id, 'done')),
  crash: () => die(`fatal: bad token ${process.env.TOKEN} ${process.argv.slice(2).join(' ')}\n`),
  huge: (id, args) => say(id, 'x'.repeat(args.size)),
  chatter: (id) => process.stderr.write('noise '.repeat(1e6), () => say(id, 'done')),
  grandchild: (id) => say(id, spawn('sh', ['-c', 'trap "" TERM; exec sleep 600'], { stdio: 'ignore' }).pid),
  // Answers only once `count` calls are waiting, and then in reverse.
  gather: (id, args) => {
    gathered.unshift([id, args.n]);
    if (gathered.length === args.count) {
      gathered.forEach(([waiting, n]) => say(waiting, n));
      gathered = [];
    }
  },
  // Once `count` calls are waiting, asks a question that names none of them.
  confirm: (id, args) => {
    confirming.push(id);
    if (confirming.length === args.count) {
      const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
      send({ id: 'confirm', method: 'elicitation/create', params });
    }
  },
  ask: (id, args) => {
    asked.set(`q${id}`, id);
    send({ id: `q${id}`, method: args.method });
  },
};

function receive(line) {
  appendFileSync('received.log', `${line}\n`);
  const { id, method, params, result, error } = JSON.parse(line);
  if (id === 'confirm') return confirming.splice(0).forEach((waiting) => say(waiting, result.action));
  if (asked.has(id)) return say(asked.get(id), JSON.stringify(result ?? error.code));
  if (has('noisy')) console.log('\u001b[32mINFO\u001b[0m got a line\n\n{"level":"info","id":1,"result":{}}');
  if (method === 'server/discover') {
    if (has('probe-kills')) return die('unknown method\n');
    if (has('probe-ignored')) return undefined;
    if (has('probe-unparsed')) return send({ id: null, error: { code: -32700, message: 'Parse error' } });
    if (has('legacy')) return send({ id, error: { code: -32601, message: 'Method not found' } });
    return send({ id, result: { supportedVersions: ['2026-07-28'], capabilities: { tools: {} } } });
  }
  if (method === 'initialize') return send({ id, result: { protocolVersion: '2024-11-05', capabilities: {} } });
  if (method === 'tools/call') return tools[params.name](id, params.arguments);
  return id === undefined ? undefined : send({ id, result: { tools: [] } });
}

appendFileSync('starts.log', `${process.pid}\n`);
if (has('slow-start')) await new Promise((resolve) => setTimeout(resolve, 16_000));
if (has('dies-at-start')) {
  die('Error: no such database\n');
} else {
  const lines = createInterface({ input: process.stdin }).on('line', receive);
  if (has('stubborn')) {
    process.on('SIGTERM', () => {});
    setInterval(() => {}, 1000);
  } else {
    lines.on('close', () => process.exit());
  }
}
