package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/match"
)

// options are the flags that commands share. They may also come before the command.
type options struct {
	store, schema string
	// tenant is nil if none was given. The empty id is a tenant like any other.
	tenant *string
	json   bool
}

func (o *options) flagSet(onStore bool) *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&o.json, "json", o.json, "write JSON")
	if onStore {
		flags.StringVar(&o.store, "store", o.store, "the store's `URL`; the default is $"+storeVariable)
		flags.StringVar(&o.schema, "schema", o.schema, "the `NAME` of the PostgreSQL schema or MySQL database; the default is $"+schemaVariable)
		flags.Func("tenant", "look only at the tenant with this `ID`", func(id string) error {
			o.tenant = &id
			return nil
		})
	}
	return flags
}

// A call is a command with its flags parsed. Its name is empty if none was recognised.
type call struct {
	command
	flags *flag.FlagSet
	run   action
	args  []string
}

// parse reads a command line, and does nothing else. It returns [flag.ErrHelp] for a
// request for help.
func parse(args []string, o *options) (c call, err error) {
	leading := o.flagSet(true)
	wantsVersion := leading.Bool("version", false, "")
	if err := leading.Parse(args); err != nil {
		return c, flagError(err)
	}
	if args = leading.Args(); *wantsVersion {
		args = []string{"version"}
	}
	if len(args) == 0 {
		return c, misuse("give a command")
	}
	name, rest := keyword(args[0]), args[1:]
	if name == "help" {
		if len(rest) == 0 {
			return c, flag.ErrHelp
		}
		name, rest = keyword(rest[0]), []string{"--help"}
	}
	if c.command, err = commandNamed(name); err != nil {
		return c, err
	}
	c.flags = o.flagSet(c.onStore)
	c.run = c.define(c.flags)
	if c.args, err = parseMixed(c.flags, rest); err != nil {
		return c, flagError(err)
	}
	switch {
	case !c.onStore && (o.store != "" || o.schema != "" || o.tenant != nil):
		return c, misuse("it takes no --store, --schema or --tenant before its name")
	case len(c.args) < c.minArgs:
		return c, misuse("give the argument %s", c.arguments)
	case len(c.args) > c.maxArgs:
		return c, misuse("too many arguments: it takes %d, and was given %d", c.maxArgs, len(c.args))
	}
	return c, nil
}

func commandNamed(name string) (command, error) {
	var names match.Names
	for _, c := range commands {
		if c.name == name {
			return c, nil
		}
		names.Add(c.name)
	}
	return command{}, misuse("there is no such command; the nearest is %q", names.Nearest(name))
}

// parseMixed lets flags follow arguments, as far as a "--". It returns the arguments.
func parseMixed(flags *flag.FlagSet, args []string) (found []string, err error) {
	var literal []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, literal = args[:i], args[i+1:]
	}
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		if flags.NArg() == 0 {
			return append(found, literal...), nil
		}
		found, args = append(found, flags.Arg(0)), flags.Args()[1:]
	}
}

func flagError(err error) error {
	if errors.Is(err, flag.ErrHelp) {
		return err
	}
	return usageError(err.Error())
}

// keyword cleans a word that is chosen from a list.
func keyword(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// intFlag defines a flag for a whole number in a range.
func intFlag(flags *flag.FlagSet, name string, value, least, most int, usage string) *int {
	flags.Func(name, fmt.Sprintf("%s; the default is %d", usage, value), func(text string) (err error) {
		if value, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || value < least || value > most {
			return fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return nil
	})
	return &value
}

func limitFlag(flags *flag.FlagSet) *int {
	return intFlag(flags, "limit", 100, 1, 100_000, "list at most `N` of each kind")
}

func timeFlag(flags *flag.FlagSet, t *time.Time, name, usage string) {
	flags.Func(name, usage, func(text string) (err error) {
		*t, err = parseTime(text, time.Now())
		return err
	})
}

// timeLayouts without a zone are read as UTC, which is how times are printed.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// parseTime reads a time that is not after now, or an age.
func parseTime(text string, now time.Time) (time.Time, error) {
	t, err := parseAnyTime(text, now)
	if t.After(now) {
		return time.Time{}, errors.New("it is in the future")
	}
	return t, err
}

func parseAnyTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	age, err := time.ParseDuration(strings.ToLower(text))
	if days, ok := strings.CutSuffix(strings.ToLower(text), "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		age = time.Duration(n) * 24 * time.Hour
	}
	t := now.Add(-age)
	for _, layout := range timeLayouts {
		if err != nil {
			t, err = time.Parse(layout, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
		}
	}
	if err != nil {
		return time.Time{}, errors.New("it must be an age such as 90m or 3d, a date such as 2026-03-01, or a time such as 2026-03-01T12:00:00Z")
	}
	return t, nil
}
