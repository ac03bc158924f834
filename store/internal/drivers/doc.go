// Package drivers tests the stores through each database driver and ORM that the
// manual names. It is a module of its own, so that no application links them.
package drivers
