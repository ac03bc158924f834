package mysql

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// From MariaDB 12, read_only is one of these words.
func TestEveryKindOfReadOnlyCounts(t *testing.T) {
	for _, value := range []string{"1", "ON", "NO_LOCK", "NO_LOCK_NO_ADMIN"} {
		assert.True(t, isOn(value), value)
	}
	for _, value := range []string{"0", "OFF"} {
		assert.False(t, isOn(value), value)
	}
}

func TestGroupReplicationIsRefusedWithSeveralPrimaries(t *testing.T) {
	assert.ErrorContains(t, settings{"group_replication_single_primary_mode": "OFF"}.refusal(), "several primaries")
	assert.NoError(t, settings{"group_replication_single_primary_mode": "ON"}.refusal())
}
