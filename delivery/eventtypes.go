package delivery

import (
	"fmt"
	"strings"

	"github.com/outhook/outhook/delivery/internal/inputcode"
)

// CheckSubscription returns the [*InputError] that [Tenant.CreateEndpoint] would
// give for this contract name and these event types. It stores nothing.
func (d *Dispatcher) CheckSubscription(contract string, eventTypes []string) error {
	if _, err := d.chooseContract(strings.TrimSpace(contract)); err != nil {
		return err
	}
	_, err := d.cleanSubscription(eventTypes, nil)
	return err
}

// chooseContract is contractFor for a name that somebody gave.
func (d *Dispatcher) chooseContract(name string) (*contract, error) {
	c, known := d.contractFor(name)
	if !known {
		return nil, refuseValue("Contract", inputcode.UnknownContract, name, fmt.Sprintf("%.256q is not in Config.Contracts", name))
	}
	return c, nil
}

// cleanSubscription checks the event types that are to replace an endpoint's.
func (d *Dispatcher) cleanSubscription(patterns, _ []string) ([]string, error) {
	return cleanPatterns("EventTypes", patterns)
}
