package formats_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
)

var benchEvents = flag.Int("upgrade.events", 1_000_000, "how many events the benchmark upgrades")

// BenchmarkUpgrade upgrades a store in a process of its own, with durable commits. It
// needs Linux. Run it with -benchtime 1x.
func BenchmarkUpgrade(b *testing.B) {
	for _, name := range version2Files {
		b.Run(name, func(b *testing.B) {
			require.Equal(b, 1, b.N, "a store is upgraded once: use -benchtime 1x")
			db := newDurableDatabase(b, strings.Split(name, ".")[1])
			db.load(b, name)
			addOldHistory(b, db, *benchEvents)
			b.ResetTimer()
			child := inChild(b, "measure", db)
			child.Stderr = b.Output()
			peak := must(strconv.ParseFloat(string(must(child.Output())), 64))
			b.StopTimer()
			b.ReportMetric(peak*1024/1e6, "MB-peak")
			b.ReportMetric((child.ProcessState.UserTime() + child.ProcessState.SystemTime()).Seconds(), "CPU-s")
			assert.Greater(b, must(db.mustOpen(b).Count(b.Context(), store.CountQuery{AllTenants: true})).Succeeded, *benchEvents)
		})
	}
}

func newDurableDatabase(b *testing.B, kind string) database {
	switch kind {
	case "postgres":
		return database(pgtest.StartCluster(b).URL())
	case "mysql":
		return database(mysqltest.StartServer(b).URL())
	}
	return newDatabase(b, kind)
}

// upgradeAndMeasure prints the most memory that the process has had, in KiB.
func upgradeAndMeasure(db database) error {
	s, err := db.open(context.Background(), false, slog.Default())
	if err != nil {
		return err
	}
	status, err := os.ReadFile("/proc/self/status")
	if peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); peak != nil {
		fmt.Printf("%s", peak[1])
	}
	return errors.Join(err, s.Close())
}
