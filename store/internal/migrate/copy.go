package migrate

import (
	"context"
	"errors"
	"log/slog"
)

func copyRecords(context.Context, Database, layout, *slog.Logger) error {
	return errors.New("copying records is not written yet")
}
