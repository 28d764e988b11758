package connection

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
)

// Whatever is taken from the arguments must be a host that they name.
func FuzzOptions(f *testing.F) {
	for _, seed := range []string{"", "-J", "-o", `-o "ProxyJump u@a:22,b" -C`, "-Ja -oProxyCommand='ssh -W %h:%p b'", `-o 'open`, "-J -oProxyCommand=x"} {
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, arguments string, routed bool) {
		var ssh schemas.SSH
		if readOptions(arguments, &ssh, routed) != nil {
			return
		}
		if slices.ContainsFunc(ssh.Jump, func(host string) bool {
			_, err := schemas.ParseEndpoint(host)
			return err != nil || !strings.ContainsAny(arguments, `"'\`) && !strings.Contains(arguments, host)
		}) {
			t.Errorf("%q gave the jump hosts %q", arguments, ssh.Jump)
		}
	})
}
