//go:build !linux

package localcluster

import "syscall"

// attributes keep Ctrl-C from a child, which is to stop in its turn.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
