package oteltest

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.yaml.in/yaml/v3"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/delivery/telemetry"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

const rulesFile = "../../../telemetry/alerts.yml"

func promtool(t *testing.T, args ...string) {
	t.Helper()
	path, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("promtool is not installed; Debian's prometheus package has it")
	}
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), path, args...).CombinedOutput()
	assert.NoError(t, err, "%s", output)
}

func TestPromtoolAcceptsTheRulesAndTheyFireInTheRightScenarios(t *testing.T) {
	promtool(t, "check", "rules", rulesFile)
	promtool(t, "test", "rules", "testdata/alerts.test.yml")
}

// refusing is a transaction whose database is down.
type refusing struct{}

func (refusing) Append(context.Context, store.AppendRequest) (store.AppendResult, error) {
	return store.AppendResult{}, errors.New("the database is down")
}

// exported runs a dispatcher behind OpenTelemetry's Prometheus exporter, and returns
// the label sets of each series that a scrape holds.
func exported(t *testing.T) map[string][]map[string]string {
	registry := prometheus.NewRegistry()
	exporter, err := promexporter.New(promexporter.WithRegisterer(registry))
	require.NoError(t, err)
	tel, err := telemetry.New(telemetry.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))})
	require.NoError(t, err)
	d, err := delivery.New(memory.New(), delivery.Config{
		Transport: &deliverytest.Recorder{}, Hooks: []delivery.Hooks{tel.Hooks()}, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	_, err = tel.Observe(d)
	require.NoError(t, err)

	_, err = d.Tenant("").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://acme.example"})
	require.NoError(t, err)
	_, err = d.Enqueue(t.Context(), delivery.Event{Type: "test"})
	require.NoError(t, err)
	_, err = d.EnqueueTx(t.Context(), refusing{}, delivery.Event{Type: "test"})
	require.Error(t, err)
	require.NoError(t, deliverytest.WaitIdle(t.Context(), d))

	families, err := registry.Gather()
	require.NoError(t, err)
	series := map[string][]map[string]string{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name, labels := family.GetName(), map[string]string{}
			if m.GetHistogram() != nil {
				name += "_count"
			}
			for _, label := range m.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			series[name] = append(series[name], labels)
		}
	}
	return series
}

func TestEverySeriesThatTheRulesSelectIsExportedUnderThatName(t *testing.T) {
	var (
		grouping = regexp.MustCompile(`\b(by|without|on) \([^)]*\)`)
		selector = regexp.MustCompile(`\b(outhook_\w+)(\{[^}]*\})?`)
		matcher  = regexp.MustCompile(`(\w+)=~?"([^"]*)"`)
	)
	text, err := os.ReadFile(rulesFile)
	require.NoError(t, err)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	require.NotEmpty(t, file.Groups[0].Rules)
	manual, err := os.ReadFile("../../../telemetry/README.md")
	require.NoError(t, err)

	series := exported(t)
	for _, rule := range file.Groups[0].Rules {
		assert.Contains(t, string(manual), "`"+rule.Alert+"`", "the manual says what to do")
		selectors := selector.FindAllStringSubmatch(grouping.ReplaceAllString(rule.Expr, ""), -1)
		require.NotEmpty(t, selectors, rule.Alert)
		for _, s := range selectors {
			selected := slices.Clone(series[s[1]])
			for _, m := range matcher.FindAllStringSubmatch(s[2], -1) {
				value := regexp.MustCompile("^(" + m[2] + ")$")
				selected = slices.DeleteFunc(selected, func(labels map[string]string) bool { return !value.MatchString(labels[m[1]]) })
			}
			assert.NotEmpty(t, selected, "%s selects %s", rule.Alert, s[0])
		}
	}
}
