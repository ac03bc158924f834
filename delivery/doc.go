// Package delivery sends an application's webhooks: signed, at least once,
// with retries and a full log.
//
// A [Dispatcher] ties a [Store] to a [Transport]. [Dispatcher.Enqueue] stores
// an event with one delivery for each matching endpoint, [Dispatcher.Run] sends
// what is due, and [Dispatcher.Tenant] manages one customer's endpoints and
// history. Once Enqueue has returned nil, each delivery ends as succeeded, as
// dead with a reason, or as cancelled by the application or its envelope.
package delivery
