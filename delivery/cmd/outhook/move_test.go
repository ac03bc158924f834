package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMoveCanBeUndone(t *testing.T) {
	a, destination := newApplication(t, sqliteURL(t)), sqliteURL(t)
	a.order("acme", "1001")
	a.run("move", "--to", destination)
	assert.Contains(t, a.fails(1, "status"), "outhook move --undo")

	assert.Contains(t, a.fails(2, "move", "--undo", "--to", destination), "no destination")
	assert.Contains(t, a.run("move", "--undo", "--from", a.url).stdout, "The source can be used.")
	a.run("status")
	a.order("acme", "1002")
}
