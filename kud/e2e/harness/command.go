package harness

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Outcome is how a command ended, and all that it printed.
type Outcome struct {
	t      *testing.T
	err    error
	Output string
}

// Emco runs a command of the server's program to its end.
func (p Programs) Emco(t *testing.T, args ...string) Outcome {
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(p.Dir, "emco"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	output, err := cmd.CombinedOutput()
	return Outcome{t: t, err: err, Output: string(output)}
}

// Says requires success, and the text in the output.
func (o Outcome) Says(text string) {
	o.t.Helper()
	require.NoError(o.t, o.err, o.Output)
	require.Contains(o.t, o.Output, text)
}

// Refuses requires failure, and the text in the output.
func (o Outcome) Refuses(text string) {
	o.t.Helper()
	require.Error(o.t, o.err, o.Output)
	require.Contains(o.t, o.Output, text)
}
