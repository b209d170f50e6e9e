// Times calls with the TypeScript SDK's client. Arguments: a URL, and how many; 0 makes just one.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

const [url, count] = [new URL(process.argv[2]), Number(process.argv[3])];
const client = new Client({ name: 'bench', version: '1' }, { versionNegotiation: { mode: 'auto' } });
await client.connect(new StreamableHTTPClientTransport(url));
const call = () => client.callTool({ name: 'read', arguments: { size: 200, delay_ms: 0 } });

for (let warmed = 0; warmed <= count; warmed++) await call();
const [start, times] = [performance.now(), []];
while (times.length < count) {
  const began = performance.now();
  await call();
  times.push((performance.now() - began) / 1000);
}
console.log(JSON.stringify([(performance.now() - start) / 1000, times]));
await client.close();
