package e2e

import (
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// line is a world's own way to a cluster, which can fail without disturbing others.
type line struct {
	// era rises with each cut and repair, and is odd during a cut.
	era atomic.Int64
	// open has the near ends of its connections.
	open sync.Map
}

// line has the world's server reach the site through a new line.
func (s site) line() *line {
	t, l, target := s.w.t, &line{}, strings.TrimPrefix(s.Config.Host, "https://")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			l.open.Store(near, true)
			era := l.era.Load()
			relay := func(to, from net.Conn) {
				_, _ = io.Copy(lossy{to, l, era}, from)
				if _ = from.Close(); l.era.Load() == era && era%2 == 0 {
					_ = to.Close()
				}
			}
			go relay(near, far)
			go relay(far, near)
		}
	}()
	kubeconfig, err := os.ReadFile(s.Kubeconfig)
	require.NoError(t, err)
	s.w.server.Upload(t, put, s.path(), doc(s.Name, ""), []byte(strings.ReplaceAll(string(kubeconfig), target, listener.Addr().String()))).Is(201)
	return l
}

// toggle cuts or repairs the line. A cut swallows all bytes, and its connections stay dead.
func (l *line) toggle() { l.era.Add(1) }

// sever is a cut that ends the connections too, so that it shows before the next request.
func (l *line) sever() {
	l.toggle()
	for connection := range l.open.Range {
		_ = connection.(net.Conn).Close()
	}
}

type lossy struct {
	io.Writer
	line *line
	era  int64
}

func (w lossy) Write(data []byte) (int, error) {
	if w.era%2 == 1 || w.line.era.Load() != w.era {
		return len(data), nil
	}
	return w.Writer.Write(data)
}
