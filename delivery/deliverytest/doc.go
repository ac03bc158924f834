// Package deliverytest helps an application test its webhooks, with no sleeps.
//
// A [Recorder] stands in for the network and keeps what was sent. A [Receiver]
// is a real server on loopback that verifies signatures. [WaitIdle] and
// [WaitFinished] deliver what is queued, whether or not the dispatcher's Run is
// going. [CheckPayloads] checks events against the catalogue's schemas.
package deliverytest
