package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"emco/src/tools/emcoctl/internal/anchor"
	"emco/src/tools/emcoctl/internal/client"
)

// Polling starts fast because most terminations are over in a moment.
const (
	firstPoll   = 50 * time.Millisecond
	slowestPoll = time.Second
)

// finishTermination waits for a terminate to take effect, so that the deletes
// that follow it are not refused.
func (r Runner) finishTermination(ctx context.Context, request client.Request, response client.Response) outcome {
	if !response.OK() && !r.needless(ctx, request.Anchor, response) {
		return failed
	}
	if err := r.awaitTermination(ctx, request.Anchor); err != nil {
		r.Reporter.Failure(Delete, request, err)
		return failed
	}
	return done
}

// needless reports whether a terminate was refused only because there is
// nothing to end, or because an earlier one is under way. The code cannot tell:
// the original EMCO answers 400, 409 or 500 for this and for real refusals.
func (r Runner) needless(ctx context.Context, terminate anchor.Anchor, refusal client.Response) bool {
	if refusal.Code == http.StatusUnauthorized || refusal.Code == http.StatusForbidden {
		return false
	}
	status, err := r.Client.Status(ctx, terminate)
	return err == nil && (!status.Phase.Live() || status.Phase == client.Terminating)
}

func (r Runner) awaitTermination(ctx context.Context, terminate anchor.Anchor) error {
	bounded, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	last := "no status yet"
	for delay := firstPoll; ; delay = min(2*delay, slowestPoll) {
		status, err := r.Client.Status(bounded, terminate)
		switch {
		case errors.Is(err, client.ErrNoStatus), err == nil && !status.Phase.Live():
			return nil
		case status.Phase == client.TerminateFailed:
			return errors.New(describe(status))
		case err == nil:
			// Not only Terminating: the original EMCO shows the old phase at first.
			last = "still " + describe(status)
		case bounded.Err() != nil:
			// What was seen before the time ran out says more than this error.
		case errors.Is(err, client.ErrNoResponse), errors.Is(err, client.ErrServer):
			// The server may be restarting, and carries on when it is back.
			last = err.Error()
		default:
			return fmt.Errorf("reading the status: %w", err)
		}
		if r.Sleep(bounded, delay) != nil {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("not terminated after %s (see --timeout): %s", r.Timeout, last))
		}
	}
}

func describe(status client.Status) string {
	if status.Reason == "" {
		return string(status.Phase)
	}
	return fmt.Sprintf("%s: %s", status.Phase, status.Reason)
}
