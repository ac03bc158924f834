// A receiver that checks v2a signatures with Node's own crypto and a published key
// set. The query has the set's URL and the signing id.
const crypto = require("node:crypto");

const server = require("node:http").createServer(async (req, res) => {
  const query = new URL(req.url, "http://receiver").searchParams;
  const digest = crypto.createHash("sha256");
  digest.update(`${query.get("id")}.${req.headers["webhook-id"]}.${req.headers["webhook-timestamp"]}.`);
  for await (const chunk of req) digest.update(chunk);
  const signed = digest.digest();
  const signature = Buffer.from(req.headers["webhook-signature"].slice("v2a,".length), "base64");
  const { keys } = await (await fetch(query.get("jwks"))).json();
  const valid = keys.some((key) => crypto.verify(null, signed, { key, format: "jwk" }, signature));
  res.writeHead(valid ? 200 : 401).end();
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
