// The official SDK's server. At /json it answers in JSON, and elsewhere with event streams.
const fs = require("fs");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");

const [port, cert, key, secret] = process.argv.slice(2).map((value, i) => (i ? fs.readFileSync(value, "utf8") : value));

require("https").createServer({ cert, key }, async (request, response) => {
  if (request.headers.authorization !== `Bearer ${secret.trim()}`) return response.writeHead(401).end();
  const server = new McpServer({ name: "office", version: "1" });
  for (const name of ["search", "delete_all", "send_email"])
    server.registerTool(name, {}, () => ({ content: [{ type: "text", text: `ran ${name}` }] }));
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse: request.url === "/json" });
  await server.connect(transport);
  await transport.handleRequest(request, response);
}).listen(port);
