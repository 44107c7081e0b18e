package process_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/kud/process"
)

func shell(t *testing.T, script string) process.Command {
	return process.Command{Path: "/bin/sh", Args: []string{"-c", script}, Log: filepath.Join(t.TempDir(), "log")}
}

func logged(c process.Command, text string) process.Probe {
	return func(context.Context) error {
		if log, _ := os.ReadFile(c.Log); !strings.Contains(string(log), text) {
			return errors.New("not logged yet")
		}
		return nil
	}
}

func TestStopLetsTheChildCleanUpAndKillDoesNot(t *testing.T) {
	c := shell(t, `trap 'echo drained; exit 0' TERM; echo "up $WORD"; while :; do sleep 0.05; done`)

	c.Env = []string{"WORD=first"}
	p, err := process.Launch(t.Context(), c, logged(c, "up first"))
	require.NoError(t, err)
	p.Stop()
	require.NoError(t, p.Wait())
	assert.Equal(t, "up first\ndrained", p.LogTail())

	c.Env = []string{"WORD=second"}
	p, err = process.Launch(t.Context(), c, logged(c, "up second"))
	require.NoError(t, err)
	p.Kill()
	p.Stop()
	require.ErrorContains(t, p.Wait(), "killed")
	assert.Equal(t, "up second", p.LogTail())
}

func TestAnEarlyExitQuotesTheLog(t *testing.T) {
	c := shell(t, "echo no such flag >&2; exit 3")
	_, err := process.Launch(t.Context(), c, logged(c, "never"))
	require.ErrorContains(t, err, "exit status 3")
	assert.ErrorContains(t, err, "no such flag")
}

func TestOnlyATakenPortIsRetried(t *testing.T) {
	scripts := []string{"echo bind: Address already in use; exit 1", "echo disk full; exit 1", "echo unreached"}
	err := process.RetryPorts(func() error {
		c := shell(t, scripts[0])
		scripts = scripts[1:]
		_, err := process.Launch(t.Context(), c, logged(c, "never"))
		return err
	})
	assert.ErrorContains(t, err, "disk full")
}

func TestFreePortsAreDistinctAndUsable(t *testing.T) {
	// Among this many random ports some would repeat, were they not reserved.
	seen := map[int]bool{}
	for range 300 {
		port, err := process.FreePort()
		require.NoError(t, err)
		require.False(t, seen[port])
		seen[port] = true
		listener, err := net.Listen("tcp", process.Loopback(port))
		require.NoError(t, err)
		require.NoError(t, listener.Close())
	}
}

// TestMain lets the test binary play a parent whose child holds a pipe open.
func TestMain(m *testing.M) {
	if pipe := os.Getenv("PROCESS_TEST_PIPE"); pipe != "" {
		script := `exec >"$PROCESS_TEST_PIPE"; echo up; exec sleep 3600`
		p, err := process.Start(process.Command{Path: "/bin/sh", Args: []string{"-c", script}, Log: os.DevNull})
		if err != nil || p.Wait() != nil {
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func TestChildDiesWithItsParent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "PROCESS_TEST_PIPE="+path)
	require.NoError(t, parent.Start())

	pipe, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = pipe.Close() }()
	child := bufio.NewReader(pipe)
	_, err = child.ReadString('\n')
	require.NoError(t, err)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	_, err = child.ReadByte()
	assert.ErrorIs(t, err, io.EOF)
}
