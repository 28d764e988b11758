package schedule

import "runtime"

// GrowStack gives a new goroutine the stack that a job needs. Growing it step by step, from deep calls, costs a twentieth of a small job.
//
//go:noinline
func GrowStack() {
	var frame [20 << 10]byte
	runtime.KeepAlive(&frame)
}
