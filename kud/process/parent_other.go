//go:build !linux

package process

import "syscall"

// tiedToParent leaves the child in the parent's process group: without a parent-death signal,
// sharing the terminal's Ctrl-C is the nearest thing.
func tiedToParent() *syscall.SysProcAttr { return nil }
