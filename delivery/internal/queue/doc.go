// Package queue holds the rules of scheduling. It does no I/O and reads no
// clock, so a rule can run inside a store's callback, and run again.
//
// A [Visit] decides what happens to one endpoint while it is locked: what results
// do to it (settle.go and failures.go), how fast it may be sent to (pace.go), what
// may be claimed (claim.go) or pulled (pull.go), and what the application is to be
// told (notices.go).
//
// The rest decides who may have a worker. An endpoint's [History] gives it a
// [Speed], the [Pool] offers it a [Budget] to claim with, and the [WaitList] keeps
// endpoints in turn until there is an offer. [Reach] decides whether a failure
// without an answer is the receiver's or the sender's own.
package queue
