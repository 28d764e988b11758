package sshconn

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

const (
	// connectionMemory allows for a connection with a shell and an SFTP session on it.
	connectionMemory = 256 << 10
	// maxConnections covers the hosts that resources work on at a time, as they go through a fleet in step.
	maxConnections = 3072
	// proxyWeight is how many connections one ProxyCommand counts as, for its process and pipes.
	proxyWeight = 16

	// maxSweepPause bounds how long routes and decoded keys are kept.
	maxSweepPause = 5 * time.Minute

	concurrentHandshakes = 256
	// concurrentCommands stays under sshd's default MaxStartups, for a ProxyCommand that runs ssh.
	concurrentCommands = 8
)

// environment is what a pool takes from the machine, and its timing.
type environment struct {
	local       sshconfig.Local
	systemDir   string
	defaultKeys []string
	capacity    int
	// idleInOverflow is how many connections stay idle once the capacity has proved too small.
	idleInOverflow int
	// sharing is nil if the jobs are this machine's own.
	sharing *Sharing

	attemptTimeout time.Duration
	bootWait       time.Duration
	redialPause    time.Duration
	busyPause      time.Duration
	idleExpiry     time.Duration
	keepalive      time.Duration
	configRecheck  time.Duration
}

func currentEnvironment() environment {
	env := environment{
		local:     sshconfig.CurrentLocal(),
		systemDir: "/etc/ssh",
		// Half of the descriptors and three quarters of the memory are left to the rest of the process.
		capacity:       int(max(1, min(descriptorLimit()/2, memoryLimit()/4/connectionMemory, maxConnections))),
		idleInOverflow: 512,

		attemptTimeout: 10 * time.Second,
		bootWait:       2 * time.Minute,
		redialPause:    time.Second,
		busyPause:      100 * time.Millisecond,
		idleExpiry:     5 * time.Minute,
		keepalive:      10 * time.Second,
		configRecheck:  time.Second,
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"} {
		env.defaultKeys = append(env.defaultKeys, env.local.ExpandHome("~/.ssh/"+name))
	}
	return env
}

func descriptorLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 256
	}
	return limit.Cur
}

// memoryLimit is the memory of the machine or container. Where Linux's files are missing, it assumes 8 GiB.
func memoryLimit() uint64 {
	scan := func(path, format string, unknown uint64) uint64 {
		text, _ := os.ReadFile(path)
		var number uint64
		if _, err := fmt.Sscanf(string(text), format, &number); err != nil {
			return unknown
		}
		return number
	}
	machine := scan("/proc/meminfo", "MemTotal: %d", 8<<20) << 10
	return min(machine, scan("/sys/fs/cgroup/memory.max", "%d", machine))
}

// gate paces work. A place is given up after gateLease even if its holder is not done, so hosts
// that hang cannot keep the others out.
type gate chan struct{}

const gateLease = time.Second

// enter waits for a place, or for ctx to end. Leaving twice is harmless.
func (g gate) enter(ctx context.Context) (leave func()) {
	select {
	case g <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-g })
	lease := time.AfterFunc(gateLease, free)
	return func() {
		lease.Stop()
		free()
	}
}
