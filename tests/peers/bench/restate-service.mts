// A Restate service whose handler makes one MCP call. Arguments: the server's URL, and a port.

import http from "node:http";
import http2 from "node:http2";
import { text } from "node:stream/consumers";
import * as restate from "@restatedev/restate-sdk";

const [url, port] = process.argv.slice(2);
const agent = new http.Agent({ keepAlive: true });

// The lightest client that Node has, so that the figure is Restate's own.
function callTool(name: string, args: object): Promise<string> {
  const params = { name, arguments: args };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const options = { method: "POST", agent, headers: { "content-type": "application/json" } };
  return new Promise((resolve, reject) => {
    const request = http.request(url, options, (response) => resolve(text(response)));
    request.on("error", reject).end(body);
  });
}

async function write(context: restate.Context, args: object): Promise<number> {
  const reply = await context.run("call", () => callTool("write", args));
  return reply.length;
}

const services = [restate.service({ name: "bench", handlers: { write } })];
http2.createServer(restate.createEndpointHandler({ services })).listen(Number(port), "127.0.0.1");
