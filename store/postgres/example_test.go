package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	st, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"), postgres.Config{Schema: "webhooks"})
	if err != nil {
		log.Fatal(err)
	}
	d, err := delivery.New(st, delivery.Config{})
	if err == nil {
		err = d.Run(ctx)
	}
	log.Print(err, st.Close())
}

func ExampleStore_Tx() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	st, err := postgres.New(ctx, pool, postgres.Config{Schema: "webhooks"})
	if err != nil {
		log.Fatal(err)
	}
	d, err := delivery.New(st, delivery.Config{})
	if err != nil {
		log.Fatal(err)
	}

	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "UPDATE invoices SET paid = true WHERE id = 7"); err != nil {
			return err
		}
		_, err := d.EnqueueTx(ctx, st.Tx(tx), delivery.Event{Tenant: "acme", Type: "invoice.paid", Data: map[string]int{"id": 7}})
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleMigrations() {
	steps, err := postgres.Migrations("webhooks")
	if err != nil {
		log.Fatal(err)
	}
	first := steps[0]
	fmt.Println(first.Version, strings.Contains(first.SQL, `CREATE TABLE "webhooks".outhook_events`))
	// Output: 1 true
}
