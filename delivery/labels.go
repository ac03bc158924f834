package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/store"
)

const (
	maxLabels       = 16
	maxLabelValues  = 64
	maxFilterValues = 1000
	// maxFilterSearches bounds what routing spends on one filter. Routing may run
	// on a store's one writer, where other tenants wait for it.
	maxFilterSearches = 100
)

// cleanLabelNames trims the names of m and passes each to visit, in order.
func cleanLabelNames[V string | []string](field string, m map[string]V, visit func(name string, v V) error) error {
	if len(m) > maxLabels {
		return overLimit(field, inputcode.TooMany, maxLabels, fmt.Sprintf("has %d labels; the limit is %d", len(m), maxLabels))
	}
	var seen []string
	for _, typed := range slices.Sorted(maps.Keys(m)) {
		name := strings.TrimSpace(typed)
		if err := checkName(field, name); err != nil {
			return explained(err, "a label's name")
		}
		if slices.Contains(seen, name) {
			return refuseValue(field, inputcode.Repeated, name, fmt.Sprintf("the label %q is given twice", name))
		}
		seen = append(seen, name)
		if err := visit(name, m[typed]); err != nil {
			return err
		}
	}
	return nil
}

// cleanLabels returns labels as a store keeps them, with one for each value.
func cleanLabels(labels map[string]string) ([]store.Label, error) {
	if len(labels) == 0 {
		return nil, nil
	}
	clean := make([]store.Label, 0, len(labels))
	err := cleanLabelNames("Labels", labels, func(name, values string) error {
		before := len(clean)
		for value := range strings.SplitSeq(strings.TrimSpace(values), " ") {
			label := store.Label{Name: name, Value: value}
			if value == "" || slices.Contains(clean[before:], label) {
				continue
			}
			if err := checkName("Labels", value); err != nil {
				return explained(err, fmt.Sprintf("the value of the label %q", name))
			}
			if len(clean) == maxLabelValues {
				return overLimit("Labels", inputcode.TooMany, maxLabelValues, fmt.Sprintf("has too many values; the limit is %d for all labels together", maxLabelValues))
			}
			clean = append(clean, label)
		}
		if len(clean) == before {
			return errNoLabelValue("Labels", name)
		}
		return nil
	})
	slices.SortFunc(clean, func(a, b store.Label) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value)) })
	return clean, err
}

// labelsOf reverses cleanLabels.
func labelsOf(stored []store.Label) map[string]string {
	if len(stored) == 0 {
		return nil
	}
	labels := make(map[string]string, len(stored))
	for _, l := range stored {
		if earlier, ok := labels[l.Name]; ok {
			l.Value = earlier + " " + l.Value
		}
		labels[l.Name] = l.Value
	}
	return labels
}

func errNoLabelValue(field, name string) error {
	return refuseValue(field, inputcode.NoLabelValue, name, fmt.Sprintf("the label %q has no value", name))
}

// cleanFilter trims a filter, and drops blank and repeated values.
func cleanFilter(filter map[string][]string) (map[string][]string, error) {
	if len(filter) == 0 {
		return nil, nil
	}
	clean, count, searches := map[string][]string{}, 0, 0
	err := cleanLabelNames("Filter", filter, func(name string, typed []string) error {
		if count += len(typed); count > maxFilterValues {
			return overLimit("Filter", inputcode.TooMany, maxFilterValues, fmt.Sprintf("has too many values; the limit is %d for all labels together", maxFilterValues))
		}
		values, err := cleanPatterns("Filter", typed)
		if err != nil {
			return explained(err, fmt.Sprintf("a value of the label %q", name))
		}
		if len(values) == 0 {
			return errNoLabelValue("Filter", name)
		}
		for _, v := range values {
			searches += match.Searches(v)
		}
		clean[name] = values
		return nil
	})
	if err == nil && searches > maxFilterSearches {
		err = overLimit("Filter", inputcode.TooManyAsterisks, maxFilterSearches,
			fmt.Sprintf("has %d asterisks, not counting the first of each value; the limit is %d", searches, maxFilterSearches))
	}
	return clean, err
}

func cloneFilter(filter map[string][]string) map[string][]string {
	clone := maps.Clone(filter)
	for name, values := range clone {
		clone[name] = slices.Clone(values)
	}
	return clone
}
