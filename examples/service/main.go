// Command service is the small application that the guide builds. It sends a webhook
// for each invoice that is paid, and gives its customers the portal.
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
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/sqlite"
)

func main() {
	path := flag.String("db", "webhooks.db", "the SQLite `file`")
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	local := flag.Bool("local", false, "accept plain HTTP endpoints on this machine, for trying things out")
	flag.Parse()

	var cfg delivery.Config
	if *local {
		cfg.AllowHTTP = true
		cfg.AllowNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("The portal is at http://%s/orgs/acme/webhooks\n", listener.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, listener, *path, cfg)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run serves and delivers until ctx ends.
func run(ctx context.Context, listener net.Listener, path string, cfg delivery.Config) (err error) {
	st, err := sqlite.Open(ctx, path, sqlite.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	d, err := delivery.New(st, cfg)
	if err != nil {
		return err
	}

	handler, err := routes(d)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.Run(ctx) })
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		return server.Shutdown(context.WithoutCancel(ctx))
	})
	return group.Wait()
}
