package sqlitedb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"time"
)

// SQLite's extended result codes that the store acts on.
const (
	codeBusySnapshot = 517
	codeNoTempFolder = 6410
)

// whileBusy repeats f while another connection holds a lock that it needs.
func whileBusy(ctx context.Context, f func() error) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := f(); !busy(err) {
			return err
		}
		busyPause()
	}
}

// busyPause is short and random, so that processes get the lock in turn.
func busyPause() { time.Sleep(rand.N(time.Millisecond)) }

// busy reports an error that waiting can cure. A stale snapshot is not one.
// Every driver passes on SQLite's own words for the error.
func busy(err error) bool {
	return err != nil && strings.Contains(err.Error(), "database is locked") && extendedCode(err) != codeBusySnapshot
}

// extendedCode returns SQLite's extended result code, or 0. Each driver has an
// error type of its own, and this package may import none of them.
func extendedCode(err error) int {
	if err == nil {
		return 0
	}
	var coded interface{ Code() int }
	if errors.As(err, &coded) { // modernc and its forks
		return coded.Code()
	}
	code := reflect.ValueOf(err) // ncruces, when there is no more to say than the code
	switch method := code.MethodByName("ExtendedCode"); {
	case method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1: // ncruces otherwise
		code = method.Call(nil)[0]
	case code.Kind() == reflect.Struct: // mattn
		code = code.FieldByName("ExtendedCode")
	}
	switch {
	case code.CanInt():
		return int(code.Int())
	case code.CanUint():
		return int(code.Uint())
	}
	found := extendedCode(errors.Unwrap(err))
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			found = cmp.Or(found, extendedCode(err))
		}
	}
	return found
}

// withCure adds the cure to an error that has a known one.
func withCure(err error) error {
	if extendedCode(err) == codeNoTempFolder {
		return fmt.Errorf("sqlite: there is no temporary folder to write in; open the pool with the pragma temp_store(MEMORY): %w", err)
	}
	return err
}
