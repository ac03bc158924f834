// Package engine runs delivery on one node: it asks the store what is ready,
// claims it, sends it and saves the results.
//
// # One event, from Enqueue to its saved result
//
//  1. Enqueue stores the event, with a delivery for each endpoint that wants it,
//     and calls [Engine.Wake] (engine.go).
//  2. The scheduler asks the store which endpoints are ready, which it also does
//     every poll interval (poll.go). Each gets a place in the wait list
//     (tracked.go).
//  3. When the endpoint's turn comes and the pool has room for it, the scheduler
//     reserves workers for it and adds it to a call: one Update of the store, for
//     several endpoints (dispatch.go).
//  4. The store locks those endpoints and runs the call's callback, which visits
//     each (visit.go). A visit applies the pure rules of package queue, and claims
//     the delivery by leasing it.
//  5. Once that has committed, the scheduler gives back the workers that were not
//     needed, and starts a job for each claim (finish.go).
//  6. A worker passes the job to [Config.Send], which makes the body, signs it and
//     posts it. The result goes back to the scheduler (workers.go).
//  7. The endpoint joins another call, as in step 3. That visit saves the result,
//     and may claim more. On a busy node, an endpoint with no backlog first rests for
//     some milliseconds, so that one visit does for several deliveries (finish.go).
//  8. Once that has committed, the log and the application's hooks hear of it
//     (hooks.go).
//
// # Who does what
//
// One goroutine, the scheduler, owns all state and never waits for anything but
// news (scheduler.go). Polls, calls, jobs and hooks each run on other goroutines,
// are handed all that they need, and report back. So a call that is slow delays
// only its own endpoints, and an endpoint that makes calls slow or makes them fail
// gets calls of its own (call.go).
//
// What a node knows here only decides who goes next. Caps, rates, order and retries
// are decided in step 4, from what is stored, so they hold across nodes.
package engine
