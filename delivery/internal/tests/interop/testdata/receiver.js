// A receiver built on the standardwebhooks package. The query says what to verify
// with: a secret, or a signing id and a public key.
const { Webhook, WebhookAsymmetric } = require("standardwebhooks");

const server = require("node:http").createServer(async (req, res) => {
  const query = new URL(req.url, "http://receiver").searchParams;
  const chunks = [];
  for await (const chunk of req) chunks.push(chunk);
  try {
    const webhook = query.has("secret")
      ? new Webhook(query.get("secret"))
      : new WebhookAsymmetric(query.get("id"), [query.get("key")]);
    const event = webhook.verify(Buffer.concat(chunks), req.headers);
    const challenge = req.headers["webhook-challenge"];
    if (challenge) {
      res.setHeader("webhook-challenge-response", webhook.endpointVerificationResponse(challenge));
    }
    res.end(`${req.headers["webhook-id"]} ${event.id}`);
  } catch (err) {
    res.writeHead(401).end(err.message);
  }
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
