// A team's Node service and its customers, written for Svix. Only serverUrl is ours.
// Usage: node svix.js STEP SERVER_URL TOKEN [ARGUMENT]. It prints the step's result as JSON.
const { Svix, Webhook } = require("svix");

const [step, serverUrl, token, argument] = process.argv.slice(2);
const svix = new Svix(token, { serverUrl });
const refusal = (call) => call.then(() => "accepted", (err) => `${err.code} ${err.body.code}`);

const steps = {
  async send() {
    const app = await svix.application.getOrCreate({ name: "Acme", uid: "acme" });
    const message = { eventType: "invoice.paid", eventId: "inv.7", payload: { to: "<ñ>", cents: 4200 }, channels: ["eu", "us"], tags: ["t"] };
    const first = await svix.message.create(app.id, message, { idempotencyKey: "k" });
    const again = await svix.message.create(app.id, message, { idempotencyKey: "k" });
    await svix.message.create(app.id, { eventType: "invoice.paid", payload: { cents: 1 } });
    await svix.message.create(app.id, { eventType: "invoice.paid", payload: {}, channels: ["eu"], deliverAt: new Date(Date.now() + 3600e3) });
    return {
      answers: [first, again, await svix.message.get(app.id, first.id), await svix.message.get(app.id, "inv.7")],
      refusals: [
        await refusal(svix.message.create(app.id, message)),
        await refusal(svix.message.create(app.id, { eventType: "a", payload: {}, payloadRetentionHours: 1 })),
        await refusal(svix.endpoint.list(app.id)),
        await refusal(new Svix("wrong", { serverUrl }).message.get(app.id, first.id)),
      ],
    };
  },

  async poll() {
    const payloads = [];
    let page = {};
    do {
      page = await svix.message.poller.consumerPoll("acme", argument, "main", { limit: 1, iterator: page.iterator });
      payloads.push(...page.data.map((m) => new Webhook(token).verify(JSON.stringify(m.payload), m.headers)));
    } while (page.data.length > 0);
    return {
      payloads,
      done: page.done,
      refusals: [
        await refusal(svix.message.poller.consumerPoll("acme", argument, "second")),
        await refusal(new Svix("wrong", { serverUrl }).message.poller.consumerPoll("acme", argument, "main")),
      ],
    };
  },

  // The token is the endpoint's secret. Many receivers pass on only the svix- headers.
  async verify() {
    const { body, headers } = JSON.parse(argument);
    const only = (prefix) => Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith(prefix)));
    const verify = async (text, prefix) => new Webhook(token).verify(text, only(prefix));
    return [await verify(body, "svix-"), await verify(body, "webhook-"), await verify(body + " ", "svix-").catch((err) => err.message)];
  },
};

steps[step]().then((result) => console.log(JSON.stringify(result)));
