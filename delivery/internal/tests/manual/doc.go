// Package manual holds the tests of the repository's Markdown pages.
package manual
