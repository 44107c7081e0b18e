package process

import "syscall"

// tiedToParent gives the child its own process group, so that a Ctrl-C reaches only the parent,
// which then stops its children in order.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
