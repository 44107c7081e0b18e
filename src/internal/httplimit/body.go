package httplimit

import (
	"io"
	"net/http"
	"time"
)

// watchBodies makes the read of a late body fail with os.ErrDeadlineExceeded.
func (t Times) watchBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Body == http.NoBody {
			next.ServeHTTP(w, r)
			return
		}
		b := &body{ReadCloser: r.Body, control: http.NewResponseController(w), stall: t.Stall, end: time.Now().Add(t.Body)}
		// The server reads what a handler has left before it sends the reply,
		// which may be while the handler writes, or after it.
		b.renew()
		defer b.renew()
		watched := *r
		watched.Body = b
		next.ServeHTTP(w, &watched)
	})
}

type body struct {
	io.ReadCloser
	control *http.ResponseController
	stall   time.Duration
	end     time.Time
	// done is set once a read has failed or reached the end. At the end the server
	// lifts the deadline, and a new one would cancel a request that takes long.
	done bool
}

func (b *body) Read(p []byte) (int, error) {
	b.renew()
	n, err := b.ReadCloser.Read(p)
	b.done = b.done || err != nil
	return n, err
}

func (b *body) renew() {
	if !b.done {
		_ = b.control.SetReadDeadline(time.Now().Add(min(b.stall, time.Until(b.end)))) // fails only on a closed connection
	}
}
