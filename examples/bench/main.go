//go:build unix

// Command bench measures Outhook against River, goqite and a sender with no
// storage, and prints ratios of medians. See the README for the method.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	b := bench{servers: map[string]*string{
		onSQLite:   new(string),
		onPostgres: flag.String(onPostgres, os.Getenv("OUTHOOK_BENCH_POSTGRES"), "`URL` of a PostgreSQL server on which databases may be created"),
		onMySQL:    flag.String(onMySQL, os.Getenv("OUTHOOK_BENCH_MYSQL"), "`URL` of a MySQL server on which databases may be created"),
	}}
	flag.IntVar(&b.rounds, "rounds", 5, "how often each contender runs")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies every number of events and endpoints, for a quick look")
	flag.StringVar(&b.profiles, "profiles", "", "`directory` for a CPU and an allocation profile of each contender's last run")
	only := flag.String("run", "", "`regexp` that selects measures by name")
	contenders := flag.String("contenders", "", "`regexp` that selects contenders by name")
	child := flag.String("trial", "", "used by the command itself: run one trial and print its result")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if *child != "" {
		var t trial
		if err := json.Unmarshal([]byte(*child), &t); err != nil {
			return err
		}
		t.Database = os.Getenv(databaseVariable)
		value, err := t.run(ctx)
		if err == nil {
			_, err = fmt.Println(value)
		}
		return err
	}

	var err error
	if b.measures, err = regexp.Compile(*only); err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	if b.contenders, err = regexp.Compile(*contenders); err != nil {
		return fmt.Errorf("-contenders: %w", err)
	}
	if b.rounds < 1 || b.scale <= 0 {
		return fmt.Errorf("-rounds and -scale must be positive")
	}
	return b.run(ctx, os.Stdout)
}
