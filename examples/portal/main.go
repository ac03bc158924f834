// Command portal serves the customer portal, the management API and the operator's
// console on loopback. Three tenants get live traffic, at receivers that are healthy,
// slow, flaky or dead.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/catalog"
	"github.com/outhook/outhook/delivery/console"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store/sqlite"
)

func main() {
	port := flag.Int("port", 8080, "the loopback port to serve on, or 0 for any that is free")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *port, func(base string) {
		fmt.Printf("Portal  %[1]s/portal/\nConsole %[1]s/console/\nAPI     %[1]s/api/v1/webhooks\nOpenAPI %[1]s/api/v1/openapi.json\n", base)
	})
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, port int, ready func(base string)) (err error) {
	dir, err := os.MkdirTemp("", "outhook-portal-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	st, err := sqlite.Open(ctx, filepath.Join(dir, "webhooks.db"), sqlite.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()

	var recorder console.Recorder
	d, err := newDispatcher(st, &recorder)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return fmt.Errorf("%w; choose another with -port", err)
	}
	base := "http://" + listener.Addr().String()
	mux, err := routes(d, base)
	if err := errors.Join(err, addEndpoints(ctx, d, base)); err != nil {
		return errors.Join(err, listener.Close())
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	var wg sync.WaitGroup
	wg.Go(func() { sendEvents(ctx, d) })
	wg.Go(func() { recorder.Run(ctx, d) })
	wg.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Print(err)
			cancel()
		}
	})
	defer wg.Wait()
	ready(base)
	err = d.Run(ctx)
	cancel()
	return errors.Join(err, server.Close())
}

func newDispatcher(st delivery.Store, recorder *console.Recorder) (*delivery.Dispatcher, error) {
	types, err := catalog.Types(invoiceCreated, invoicePaid, invoiceOverdue, paymentRefunded)
	if err != nil {
		return nil, err
	}
	// The defaults would take an hour to show a dead delivery or a disabled endpoint.
	retry := retrypolicy.Default()
	retry.MaxAttempts, retry.BaseWait = 3, 2*time.Second
	disable := delivery.DisableRule{Failures: 12}
	return delivery.New(st, delivery.Config{
		EventTypes: types,
		Contracts: map[string]delivery.Contract{
			"v1": {Retry: retry, Disable: disable, Envelope: version1()},
			"v2": {Retry: retry, Disable: disable},
		},
		Hooks:         []delivery.Hooks{recorder.Hooks()},
		AllowHTTP:     true,
		AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})
}
