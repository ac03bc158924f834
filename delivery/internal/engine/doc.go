// Package engine runs delivery on one node: it asks the store what is ready,
// claims it, sends it and saves the results.
//
// # One event, from Enqueue to its saved result
//
//  1. Enqueue stores the event, with a delivery for each endpoint that wants it, and
//     names those endpoints to [Engine.Wake] (engine.go).
//  2. The scheduler takes that news, and also polls the store for what other nodes
//     have stored and what has fallen due (poll.go).
//  3. Each endpoint that has work gets a place in the wait list (tracked.go).
//  4. When its turn comes and the pool has room, the scheduler reserves workers for it
//     and adds it to a call (dispatch.go).
//  5. A call is one Update of the store, for several endpoints (call.go).
//  6. The store locks those endpoints and calls back. A visit to each applies the pure
//     rules of package queue, and claims the delivery by leasing it (visit.go).
//  7. Once that has committed, the scheduler gives back the workers that were not
//     needed, and plans the endpoint's next visit (finish.go).
//  8. Each claim becomes a job, which a worker passes to the [Sender] (job.go,
//     workers.go).
//  9. The scheduler judges whose fault a failure was, and keeps the result for the
//     endpoint's next call, whose visit saves it and may claim more (results.go).
//  10. Once that has committed, the log and the application's hooks hear of it (hooks.go).
//
// # Who does what
//
// One goroutine, the scheduler, owns all state and never waits for anything but
// news (scheduler.go). Polls, calls, jobs and hooks each run on other goroutines,
// are handed all that they need, and report back. So a call that is slow delays
// only its own endpoints, and an endpoint that makes calls slow or makes them fail
// gets calls of its own.
//
// What a node knows here only decides who goes next. Caps, rates, order and retries
// are decided in step 6, from what is stored, so they hold across nodes. What it knows of
// the store as a whole is in check.go, and what it reports is in health.go. The numbers
// that tune all of this are in tuning.go.
package engine
