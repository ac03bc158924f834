// A TLS 1.2 server that asks for a client certificate only once it has read a
// request, as IIS does. It answers with the name in that certificate.
const server = require("node:https").createServer(
  { cert: process.env.CERTIFICATE, key: process.env.KEY, maxVersion: "TLSv1.2" },
  (req, res) => {
    req.resume().on("end", () => {
      req.socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, (err) => {
        res.statusCode = err ? 500 : 200;
        res.end(req.socket.getPeerCertificate().subject?.CN ?? "nobody");
      });
    });
  },
);
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
