//go:build !linux

package lab

import (
	"errors"
	"syscall"
)

func detached(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func inMountNamespace(int, func() error) error { return errors.ErrUnsupported }

func (*Host) bind(_, _ string) error { return errors.ErrUnsupported }
