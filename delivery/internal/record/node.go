package record

import (
	"context"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

// maxNodes is how many nodes are listed, running or gone.
const maxNodes = 1000

// NodePrefix begins the name of each [Node]'s record.
const NodePrefix = "nodes/"

// Node is a running node's latest sign of life.
type Node struct {
	Host      string        `json:"host,omitzero"`
	StartedAt time.Time     `json:"started_at,omitzero"`
	SeenAt    time.Time     `json:"seen_at,omitzero"`
	Problem   string        `json:"problem,omitzero"`
	Lateness  time.Duration `json:"lateness,omitzero"`
	Contracts []string      `json:"contracts,omitempty"`
	Plans     []string      `json:"plans,omitempty"`
}

// Gone reports that a node has stopped without saying so.
func (n Node) Gone(now time.Time) bool { return now.Sub(n.SeenAt).Abs() >= Silence }

// NamedNode is a node and its id.
type NamedNode struct {
	ID string
	Node
}

// Nodes lists, by id, the nodes that are running and those that have lately gone.
func Nodes(ctx context.Context, s store.Store) ([]NamedNode, error) {
	stored, err := s.Records(ctx, store.RecordQuery{Prefix: NodePrefix, Limit: maxNodes})
	nodes := make([]NamedNode, len(stored))
	for i, r := range stored {
		nodes[i] = NamedNode{ID: strings.TrimPrefix(r.Name, NodePrefix), Node: DecodeOrZero[Node](r.Value)}
	}
	return nodes, err
}
