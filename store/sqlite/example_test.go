package sqlite_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/sqlite"
)

func orExit[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func ExampleOpen() {
	ctx := context.Background()
	st, err := sqlite.Open(ctx, "webhooks.db", sqlite.Config{})
	if err != nil {
		log.Fatal(err)
	}
	d := orExit(delivery.New(st, delivery.Config{}))
	log.Print(d.Run(ctx), st.Close())
}

// An event in the application's transaction exists only if that commits.
func ExampleStore_Tx() {
	ctx, dir := context.Background(), orExit(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "app.db")
	st := orExit(sqlite.Open(ctx, path, sqlite.Config{}))
	defer func() { _ = st.Close() }()
	db := orExit(sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(5000)"))
	defer func() { _ = db.Close() }()
	d := orExit(delivery.New(st, delivery.Config{}))

	for id, end := range map[string]func(*sql.Tx) error{"kept": (*sql.Tx).Commit, "undone": (*sql.Tx).Rollback} {
		tx := orExit(db.BeginTx(ctx, nil))
		orExit(d.EnqueueTx(ctx, st.Tx(tx), delivery.Event{ID: id, Tenant: "acme", Type: "order.placed"}))
		if err := end(tx); err != nil {
			log.Print(err)
		}
	}
	for _, e := range orExit(d.Tenant("acme").Feed(ctx, delivery.FeedQuery{})).Items {
		fmt.Println(e.ID)
	}
	// Output: kept
}
