package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/outhook/outhook/delivery"
)

// stream keeps everything that is published, on disk.
var stream = jetstream.StreamConfig{Name: "WEBHOOKS", Subjects: []string{"webhooks.>"}, Storage: jetstream.FileStorage, MaxAge: 24 * time.Hour}

// connect returns a connection that comes back by itself, and that fails a publish at once
// while it is down. Outhook's queue is the buffer.
func connect(ctx context.Context, server string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(server, nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.ReconnectBufSize(-1))
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err == nil {
		_, err = js.CreateOrUpdateStream(ctx, stream)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return js, nil
}

// token matches one part of a subject, without wildcards.
var token = regexp.MustCompile(`^[\w-]{1,64}$`)

// natsContract publishes the deliveries of the endpoint nats://NAME on the subject
// webhooks.TENANT.NAME. The URL names no server, so no customer can make us dial one.
func natsContract(js jetstream.JetStream) delivery.Contract {
	return delivery.Contract{
		Transport: publisher{js},
		CheckURL: func(url string) error {
			if name, ok := strings.CutPrefix(url, "nats://"); !ok || !token.MatchString(name) {
				return errors.New("must be nats:// and a name of up to 64 letters, digits, - and _")
			}
			return nil
		},
	}
}

type publisher struct{ js jetstream.JetStream }

// Send succeeds once the stream has stored the message.
func (p publisher) Send(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
	if !token.MatchString(req.Tenant) {
		return nil, delivery.Fatal(errors.New("the tenant's id cannot be part of a subject"))
	}
	subject := "webhooks." + req.Tenant + "." + strings.TrimPrefix(req.URL, "nats://")
	ack, err := p.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Header: nats.Header(req.Header), Data: req.Body})
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, delivery.Fatal(err)
	case err != nil:
		// The broker is ours, so its outage must not count against the customer.
		return nil, delivery.SenderFault(err)
	}
	return &delivery.Response{Status: http.StatusOK, Body: fmt.Appendf(nil, "stored as %d", ack.Sequence)}, nil
}
