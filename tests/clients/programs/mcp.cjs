// The official SDK's client: lists the tools, then makes each call that is given as JSON.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

(async () => {
  const client = new Client({ name: "agent", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
  console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
  for (const call of JSON.parse(process.argv[3]))
    console.log(await client.callTool(call).then((result) => result.content[0].text, (error) => error.message.trim()));
  await client.close();
})();
