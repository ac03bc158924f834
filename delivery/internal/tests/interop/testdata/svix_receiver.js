// A receiver built on the svix package. The query has the secret, and the prefix
// of the only headers that the package is shown.
const { Webhook } = require("svix");

const server = require("node:http").createServer(async (req, res) => {
  const query = new URL(req.url, "http://receiver").searchParams;
  const chunks = [];
  for await (const chunk of req) chunks.push(chunk);
  const headers = Object.entries(req.headers).filter(([name]) => name.startsWith(query.get("prefix")));
  try {
    const payload = new Webhook(query.get("secret")).verify(Buffer.concat(chunks), Object.fromEntries(headers));
    res.end(payload.a);
  } catch (err) {
    res.writeHead(401).end(err.message);
  }
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
