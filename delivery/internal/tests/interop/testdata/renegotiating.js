// A TLS 1.2 server that asks for a client certificate only once it has read a
// connection's first request, as IIS does. It answers with the name in that
// certificate. Node cannot renegotiate twice on one connection, with any client.
const renegotiated = new WeakSet();
const server = require("node:https").createServer(
  { cert: process.env.CERTIFICATE, key: process.env.KEY, maxVersion: "TLSv1.2" },
  (req, res) => {
    const answer = (err) => {
      res.statusCode = err ? 500 : 200;
      res.end(req.socket.getPeerCertificate().subject?.CN ?? "nobody");
    };
    req.resume().on("end", () => {
      if (renegotiated.has(req.socket)) return answer();
      renegotiated.add(req.socket);
      req.socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, answer);
    });
  },
);
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
