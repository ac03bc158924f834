package mysql_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/mysql"
)

func ExampleOpen() {
	ctx := context.Background()
	st, err := mysql.Open(ctx, os.Getenv("DATABASE_URL"), mysql.Config{})
	if err != nil {
		log.Fatal(err)
	}
	d, err := delivery.New(st, delivery.Config{})
	if err == nil {
		err = d.Run(ctx)
	}
	log.Print(err, st.Close())
}

func ExampleNew() {
	ctx := context.Background()
	db, err := sql.Open("mysql", os.Getenv("DATABASE_DSN")+"?interpolateParams=true&multiStatements=true")
	if err != nil {
		log.Fatal(err)
	}
	st, err := mysql.New(ctx, db, mysql.Config{Database: "webhooks"})
	if err != nil {
		log.Fatal(err)
	}
	log.Print(st.Ping(ctx), st.Close(), db.Close())
}
