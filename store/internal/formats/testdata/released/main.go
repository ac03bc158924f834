// Command released is a node that a test builds against the release that wrote format 2.
// It opens the database in its argument, and prints one line for that and for each line
// of its input, which names a call: "ok", or the error.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

func open(ctx context.Context, database string) (store.Store, error) {
	switch scheme, _, _ := strings.Cut(database, "://"); scheme {
	case "postgres":
		return postgres.Open(ctx, database, postgres.Config{})
	case "mysql":
		return mysql.Open(ctx, database, mysql.Config{})
	}
	return sqlite.Open(ctx, database, sqlite.Config{})
}

func answer(err error) {
	if err != nil {
		fmt.Printf("%q\n", err)
	} else {
		fmt.Println("ok")
	}
}

func errorOf[T any](_ T, err error) error { return err }

func main() {
	ctx := context.Background()
	s, err := open(ctx, os.Args[1])
	if answer(err); err != nil {
		return
	}
	d, err := delivery.New(s, delivery.Config{Transport: &deliverytest.Recorder{}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		panic(err)
	}
	acme := d.Tenant("acme")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch call, id, _ := strings.Cut(lines.Text(), " "); call {
		case "subscribe":
			answer(errorOf(acme.CreateEndpoint(ctx, delivery.EndpointSpec{ID: id, URL: "https://acme.example/" + id})))
		case "enqueue":
			answer(errorOf(d.Enqueue(ctx, delivery.Event{Tenant: "acme", ID: id, Type: "order.placed"})))
		case "deliver":
			answer(errorOf(d.RunOnce(ctx)))
		case "suspend":
			answer(acme.Suspend(ctx))
		case "pause":
			answer(acme.PauseEndpoint(ctx, id))
		case "prune":
			answer(errorOf(s.Prune(ctx, store.PruneRequest{Limit: 100})))
		case "erase":
			answer(errorOf(s.Erase(ctx, store.EraseRequest{Tenant: "acme", Limit: 100})))
		case "settings":
			answer(errorOf(s.Settings(ctx, store.SettingsRequest{StoreWide: true, Apply: func(store.Settings) (store.Settings, error) {
				return store.Settings{Extra: []byte(`{"key_ids":["` + id + `"]}`)}, nil
			}})))
		}
	}
}
