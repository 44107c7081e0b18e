package auth

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// recheck is how often files in use are read again, and a silent issuer is asked.
const recheck = time.Second

// watched is a value made from files, which follows their changes. Contents are
// compared, as times miss quick edits and the swap of a mounted Secret.
type watched[T any] struct {
	what  string
	paths []string
	parse func(contents [][]byte) (T, error)

	mu       sync.Mutex
	value    T
	contents [][]byte
	checked  time.Time
	trouble  string
}

func watch[T any](what string, parse func([][]byte) (T, error), paths ...string) (*watched[T], error) {
	w := &watched[T]{what: what, paths: paths, parse: parse}
	_, err := w.load()
	return w, err
}

// get returns the value of the last files that were in order.
func (w *watched[T]) get() T {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.checked) < recheck {
		return w.value
	}
	changed, err := w.load()
	if changed {
		slog.Info("reloaded", "what", w.what)
	}
	if err == nil {
		w.trouble = ""
	} else if err.Error() != w.trouble {
		w.trouble = err.Error()
		slog.Error("cannot reload, so the last good version stays in use", "what", w.what, "error", err)
	}
	return w.value
}

func (w *watched[T]) load() (changed bool, err error) {
	w.checked = time.Now()
	contents := make([][]byte, len(w.paths))
	for i, path := range w.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, w.contents, bytes.Equal) {
		return false, nil
	}
	value, err := w.parse(contents)
	if err != nil {
		return false, err
	}
	w.value, w.contents = value, contents
	return true, nil
}
