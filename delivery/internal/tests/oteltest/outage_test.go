package oteltest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// An outage fails with its error while it is on, as a transport or as a signer.
type outage struct {
	signing.Signer
	on               atomic.Bool
	sendErr, signErr error
}

func (o *outage) Send(context.Context, *delivery.Request) (*delivery.Response, error) {
	if o.on.Load() && o.sendErr != nil {
		return nil, o.sendErr
	}
	return &delivery.Response{Status: http.StatusOK}, nil
}

func (o *outage) Sign(ctx context.Context, h http.Header, m signing.Message, secrets []signing.Secret) error {
	if o.on.Load() && o.signErr != nil {
		return o.signErr
	}
	return o.Signer.Sign(ctx, h, m, secrets)
}

// alertSeries has the selector of each series that the alerts read, by its name in [node.series].
var alertSeries = map[string]string{
	"outhook.healthy{}":  `outhook_healthy{job="app"}`,
	"outhook.lateness{}": `outhook_lateness_seconds{job="app"}`,
	reachable:            `outhook_tenants_active{job="app",outhook_reachable="true"}`,
	unreachable:          `outhook_tenants_active{job="app",outhook_reachable="false"}`,

	"outhook.attempt.duration.count{outhook.response=2xx,outhook.result=succeeded}": `outhook_attempt_duration_seconds_count{job="app",outhook_result="succeeded"}`,
	"outhook.attempt.duration.count{outhook.response=none,outhook.result=failed}":   `outhook_attempt_duration_seconds_count{job="app",outhook_result="failed"}`,
}

// record returns promtool's input for 30 minutes of twelve tenants' traffic. The outage lasts from minute 5 to 20.
func (o *outage) record(t *testing.T) (input string) {
	values := map[string]string{}
	synctest.Test(t, func(t *testing.T) {
		o.Signer = signing.Standard()
		n := newNode(t, memory.New(), delivery.Config{Transport: o, Contract: delivery.Contract{Signers: []signing.Signer{o}}})
		n.observe()
		for i := range 12 {
			n.endpoint(fmt.Sprint(i), delivery.EndpointSpec{URL: fmt.Sprintf("https://hooks.customer%d.example", i)})
		}
		for minute := range 30 {
			o.on.Store(minute >= 5 && minute < 20)
			for i := range 12 {
				n.enqueue(t.Context(), delivery.Event{Tenant: fmt.Sprint(i), Type: "test"})
			}
			time.Sleep(time.Minute)
			got := n.series(t.Context())
			for name := range alertSeries {
				values[name] += fmt.Sprintf(" %f", got[name])
			}
		}
	})
	for name, selector := range alertSeries {
		input += fmt.Sprintf("{series: '%s', values: %s},", selector, values[name])
	}
	return input
}

func TestTheAlertsFireOnARealNodesOwnOutageAndEndAfterIt(t *testing.T) {
	const (
		stopped = `{labels: '{alertname="OuthookStopped"}', value: 1}`
		both    = stopped + `, {labels: '{alertname="OuthookReceiversUnreachable"}', value: 1}`
		script  = `
rule_files: [%q]
tests:
  - interval: 1m
    input_series: [%s]
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 16m, exp_samples: [%s]}
      - {expr: *firing, eval_time: 25m, exp_samples: []}
`
	)
	rules, err := filepath.Abs(rulesFile)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		*outage
		firing string
	}{
		"resolver": {&outage{sendErr: &net.DNSError{Err: "server misbehaving", IsTemporary: true}}, both},
		"proxy":    {&outage{sendErr: delivery.SenderFault(errors.New("the proxy is down"))}, both},
		"signer":   {&outage{signErr: errors.New("the key service is down")}, stopped},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "outage.yml")
			require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, script, rules, c.record(t), c.firing), 0o600))
			promtool(t, "test", "rules", path)
		})
	}
}
