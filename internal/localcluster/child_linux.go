package localcluster

import "syscall"

// attributes keep Ctrl-C from a child, which is to stop in its turn, and end it if we are killed.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
