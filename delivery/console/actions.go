package console

import (
	"context"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

// action does what a form asks. The visit's tenant acts once for that form.
type action func(context.Context, *visit) (ui.Outcome, error)

var actions = map[string]map[string]action{
	"recover": {"recover": recoverAll},
	"tenant": {
		"unblock": onID((*delivery.Tenant).UnblockEndpoint, "done.unblocked"),
		"suspend": func(ctx context.Context, v *visit) (ui.Outcome, error) {
			return done("done.suspended"), v.tenant.Suspend(ctx)
		},
		"unsuspend": func(ctx context.Context, v *visit) (ui.Outcome, error) {
			return done("done.unsuspended"), v.tenant.Unsuspend(ctx)
		},
	},
	"endpoint": {
		"pause":   onID((*delivery.Tenant).PauseEndpoint, "done.paused"),
		"resume":  onID((*delivery.Tenant).ResumeEndpoint, "done.resumed"),
		"enable":  onID((*delivery.Tenant).EnableEndpoint, "done.enabled"),
		"unblock": onID((*delivery.Tenant).UnblockEndpoint, "done.unblocked"),
		"block": func(ctx context.Context, v *visit) (ui.Outcome, error) {
			return done("done.blocked"), v.tenant.BlockEndpoint(ctx, v.ID, v.R.PostForm.Get("reason"))
		},
		"recover": func(ctx context.Context, v *visit) (ui.Outcome, error) { return v.Recover(ctx, v.tenant) },
	},
	"delivery": {
		"replay": onID((*delivery.Tenant).Replay, "done.replayed"),
		"cancel": onID((*delivery.Tenant).Cancel, "done.cancelled"),
	},
}

func done(notice string) ui.Outcome { return ui.Outcome{Notice: locale.Say(notice)} }

// onID calls a method of the tenant with the page's id.
func onID(method func(*delivery.Tenant, context.Context, string) error, notice string) action {
	return func(ctx context.Context, v *visit) (ui.Outcome, error) {
		return done(notice), method(v.tenant, ctx, v.ID)
	}
}
