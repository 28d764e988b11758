package sshd

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// The command line, parsed later, wins.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "40")
	m.Run()
}
