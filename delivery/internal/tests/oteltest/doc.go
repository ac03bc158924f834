// Package oteltest tests the telemetry package against a current OpenTelemetry
// SDK, and its alert rules against Prometheus's exporter and promtool. It is a
// module of its own so that Outhook requires only an old API. Run go test in this
// directory.
package oteltest
