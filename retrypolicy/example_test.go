package retrypolicy_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/outhook/outhook/retrypolicy"
)

func ExampleDefault() {
	p := retrypolicy.Default()
	for attempt := 1; ; attempt++ {
		f := retrypolicy.Failure{Class: p.Classify(500), Status: 500, Attempt: attempt}
		d := p.Decide(f, time.Now(), 0.5) // 0.5 is the middle of the jitter
		if !d.Retry {
			fmt.Println(d.Reason)
			break
		}
		fmt.Print(d.Wait, " ")
	}
	// Output: 30s 1m0s 2m0s 4m0s 8m0s 16m0s 32m0s gave up after 8 attempts
}

func ExamplePolicy() {
	// Retry for a day, except on 4xx, of which only 429 is worth another try.
	p := retrypolicy.Policy{
		Classes: map[int]retrypolicy.Class{
			retrypolicy.Any4xx: retrypolicy.Fatal,
			429:                retrypolicy.Transient,
		},
		Window:   24 * time.Hour,
		Schedule: []time.Duration{time.Minute, 5 * time.Minute, time.Hour},
		Jitter:   retrypolicy.Jitter{Below: 0.5},
	}
	fmt.Println(p.Validate(), p.Classify(404), p.Classify(429), p.Classify(500))
	// Output: <nil> fatal transient transient
}

func ExamplePolicy_Decide() {
	p := retrypolicy.Default()
	f := retrypolicy.Failure{Class: p.Classify(429), Status: 429, RetryAfter: "90", Attempt: 1}
	d := p.Decide(f, time.Now(), 0.7)
	fmt.Println("retry in", d.Wait, "and hold the endpoint for", d.Hold)
	// Output: retry in 1m30s and hold the endpoint for 1m30s
}

func ExamplePolicy_Validate() {
	p := retrypolicy.Default()
	p.Jitter.Below = 10
	fmt.Println(p.Validate())
	// Output: retrypolicy: Jitter.Below is 10; it must be from 0 to 1
}

func ExampleParseRetryAfter() {
	now := time.Date(2026, time.June, 24, 18, 0, 0, 0, time.UTC)
	fmt.Println(retrypolicy.ParseRetryAfter("1.5", now))
	fmt.Println(retrypolicy.ParseRetryAfter("Wed, 24 Jun 2026 18:10:00 GMT", now))
	fmt.Println(retrypolicy.ParseRetryAfter("soon", now))
	// Output:
	// 1.5s true
	// 10m0s true
	// 0s false
}

func Example() {
	p := retrypolicy.Default()
	p.MaxAttempts = 12
	p.Classes[http.StatusGone] = retrypolicy.Fatal
	fmt.Println(p.Validate(), p.Classify(http.StatusGone))
	// Output: <nil> fatal
}
