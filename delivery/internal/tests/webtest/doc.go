// Package webtest tests the portal and the console in headless Chromium and Firefox, and the
// management API against its OpenAPI document. It is a module of its own, so that no
// user of the library depends on those tools. It also needs PostgreSQL, MariaDB and npm.
//
// To keep a picture of every page, in light, dark and phone width:
//
//	go test -run EveryPage . -screenshots DIR
package webtest
