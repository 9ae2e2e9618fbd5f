// Drives semel serve with the official client: node client.js MODE URL | MODE COMMAND ARGS...
// MODE is "legacy" or a protocol version. It fails on the first answer that is wrong.
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, target, ...args] = process.argv.slice(2);
const overHTTP = target.startsWith("http://");

async function connect() {
  const transport = overHTTP
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: "Bearer secret" } } })
    : new StdioClientTransport({ command: target, args });
  const client = new Client({ name: "compat", version: "1" }, { versionNegotiation: { mode: mode === "legacy" ? mode : { pin: mode } } });
  await client.connect(transport);
  return { client, transport };
}

const verdict = (result) => [result._meta["semel/outcome"], result._meta["semel/replayed"]];
const deposit = { name: "deposit", arguments: { amount: 5, note: "cut", idempotency_key: "cut" } };

let { client, transport } = await connect();
assert.equal(client.getNegotiatedProtocolVersion(), mode === "legacy" ? "2025-11-25" : mode);
const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name), ["balance", "deposit", "open", "semel_lookup", "semel_seal"]);
assert.deepEqual(tools[1].inputSchema.required, ["amount", "idempotency_key"]);

// The answer is lost after the commit. Over HTTP the test's proxy cuts it; here the server is killed.
if (!overHTTP) transport.onmessage = () => process.kill(transport.pid, "SIGKILL");
await assert.rejects(client.callTool(deposit));
await client.close();

({ client } = await connect());
const resent = await client.callTool(deposit);
assert.deepEqual(verdict(resent), ["applied", true]);
assert.deepEqual(resent.structuredContent, { balance: 5 });

// This balance is 2^53 + 1, which only the text holds exactly.
const large = await client.callTool({ name: "deposit", arguments: { amount: 2 ** 53 - 4 }, _meta: { "semel/key": "host" } });
assert.deepEqual(verdict(large), ["applied", false]);
assert.equal(large.content.at(-1).text, '{"balance":9007199254740993}');
assert.equal((await client.callTool({ name: "balance" })).content.at(-1).text, '{"balance":9007199254740993}');

const seal = await client.callTool({ name: "semel_seal", arguments: { purpose: "deposit", idempotency_key: "late" } });
assert.equal(seal.structuredContent.outcome, "sealed");
const late = await client.callTool({ name: "deposit", arguments: { amount: 1, idempotency_key: "late" } });
assert.deepEqual([late.isError, ...verdict(late)], [true, "sealed", false]);
await client.close();
