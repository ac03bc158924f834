package mysql

import (
	"errors"
	"slices"

	driver "github.com/go-sql-driver/mysql"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// The servers' error numbers.
const (
	codeRecordChanged = 1020
	codeDiskFull      = 1021
	codeEngineFailed  = 1030
	codeDuplicate     = 1062
	codeTableFull     = 1114
	codeNoTable       = 1146
	codeLockTimeout   = 1205
	codeDeadlock      = 1213
	codeOptionForbid  = 1290
	codeReadOnlyTx    = 1792
	codeReadOnlyMode  = 1836
	codeLockRefused   = 3572
)

var errReadOnly = errors.New("mysql: the server is read-only")

func hasCode(err error, codes ...uint16) bool {
	mysqlErr, ok := errors.AsType[*driver.MySQLError](err)
	return ok && slices.Contains(codes, mysqlErr.Number)
}

// locked reports a statement that gave up on a lock, and left its transaction as it was.
func locked(err error) bool { return hasCode(err, codeLockTimeout, codeLockRefused) }

// contended reports a call that changed nothing, and that will work once another
// transaction has ended.
func contended(err error) bool {
	return errors.Is(err, sqlstore.ErrContended) || locked(err) || hasCode(err, codeDeadlock, codeRecordChanged)
}

func readOnly(err error) bool {
	return errors.Is(err, errReadOnly) || hasCode(err, codeOptionForbid, codeReadOnlyTx, codeReadOnlyMode)
}

func outOfSpace(err error) bool { return hasCode(err, codeDiskFull, codeEngineFailed, codeTableFull) }
