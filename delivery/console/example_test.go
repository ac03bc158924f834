package console_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/console"
	"github.com/outhook/outhook/store/memory"
)

// signedInStaff stands for your own login.
func signedInStaff(*http.Request) (name string, err error) { return "on-call", nil }

func ExampleNewHandler() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	st, mux := memory.New(), http.NewServeMux()

	var recorder console.Recorder
	d, err := delivery.New(st, delivery.Config{Hooks: []delivery.Hooks{recorder.Hooks()}})
	if err != nil {
		log.Panic(err)
	}
	go recorder.Run(ctx, d)

	pages, err := console.NewHandler(d, console.Config{
		Name: "Ledgerly",
		Authorize: func(r *http.Request) (console.Access, error) {
			name, err := signedInStaff(r)
			return console.Access{Operator: name, Level: console.ReadWrite}, err
		},
	})
	if err != nil {
		log.Panic(err)
	}
	mux.Handle("/staff/webhooks", pages)

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/staff/webhooks", nil))
	fmt.Println(regexp.MustCompile(`<title>.*</title>`).FindString(w.Body.String()))
	// Output: <title>Overview · Ledgerly webhook console</title>
}
