package httplimit

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// linger is how long a refused client gets to read the reply. Closing a
// connection with unread input resets it, which may lose the reply.
const linger = 500 * time.Millisecond

// Listener makes the connections of l, which must carry plain HTTP, answer
// headers that are too large or too slow.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if tcp, ok := c.(*net.TCPConn); ok {
		return &conn{TCPConn: tcp}, nil
	}
	return c, err
}

type conn struct {
	*net.TCPConn
	// active is set from the end of a request's headers to the end of its reply.
	active, refused atomic.Bool
	// received counts the bytes of the headers that are being read.
	received atomic.Int64
}

func (c *conn) enter(state http.ConnState) {
	c.active.Store(state == http.StateActive)
	c.received.Store(0)
}

func (c *conn) Read(p []byte) (int, error) {
	room := MaxHeader - int(c.received.Load())
	switch {
	case c.refused.Load():
		return 0, io.EOF
	case c.active.Load():
		return c.TCPConn.Read(p)
	case room <= 0:
		return 0, c.refuse(fmt.Sprintf("the headers are larger than the limit of %d KiB", MaxHeader>>10))
	}
	n, err := c.TCPConn.Read(p[:min(len(p), room)])
	if begun := c.received.Add(int64(n)) > 0; begun && errors.Is(err, os.ErrDeadlineExceeded) {
		return 0, c.refuse("the headers did not arrive within the time limit")
	}
	return n, err
}

// refuse answers 400, and returns the error that makes the server hang up.
func (c *conn) refuse(cause string) error {
	c.refused.Store(true)
	// A client that has gone cannot be told, so errors do not matter.
	_ = c.SetDeadline(time.Now().Add(linger))
	_, _ = fmt.Fprintf(c.TCPConn, "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\n"+
		"Content-Length: %d\r\nConnection: close\r\n\r\n%s\n", len(cause)+1, cause)
	_ = c.CloseWrite()
	_, _ = io.Copy(io.Discard, c.TCPConn)
	return io.EOF
}
