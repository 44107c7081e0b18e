package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// lockFile is locked by the process that runs a folder's clusters. Unlike a pid file, the
// kernel's record of a lock cannot go stale and name an unrelated process.
const lockFile = "kud.lock"

func lockDir(dir string) (*os.File, error) {
	if err := refuseIfRunning(dir); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", file.Name(), err), file.Close())
	}
	return file, nil
}

// dirOwner returns the id of the process that runs a folder's clusters, or 0 if there is none.
func dirOwner(dir string) (int, error) {
	file, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
		return 0, err
	}
	if lock.Pid <= 0 {
		return 0, fmt.Errorf("the clusters in %s are run from another machine or container", dir)
	}
	return int(lock.Pid), nil
}

func refuseIfRunning(dir string) error {
	pid, err := dirOwner(dir)
	if pid != 0 {
		return fmt.Errorf("clusters are already running in %s (process %d); stop them with: kud down --dir %[1]s", dir, pid)
	}
	return err
}
