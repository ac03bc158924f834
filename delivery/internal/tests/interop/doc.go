// Package interop tests Outhook's requests against other people's webhook
// libraries and validators, which only verify and parse: they send nothing. It is a module of
// its own so that Outhook does not depend on them. Run go test in this directory.
package interop
