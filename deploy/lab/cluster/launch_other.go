//go:build !linux

package cluster

import "syscall"

// tied only has to compile here: the lab runs on Linux.
func tied() *syscall.SysProcAttr { return nil }
