package wait

import (
	"testing"

	"terraform.local/tfsystem/schemas/kinds"
)

const tables = `  sl  local_address rem_address   st
   0: 0100007F:0050 00000000:0000 0A 00000000:00000000
   1: 00000000:0051 00000000:0000 0A 00000000:00000000
   2: 0100007F:0052 0100007F:9999 01 00000000:00000000
   0: 00000000000000000000000001000000:0053 00000000000000000000000000000000:0000 0A 00000000:00000000
   1: 00000000000000000000000000000000:0054 00000000000000000000000000000000:0000 0A 00000000:00000000
   2: 0000000000000000FFFF00000100007F:0055 00000000000000000000000000000000:0000 0A 00000000:00000000
`

func TestIsListening(t *testing.T) {
	for address, open := range map[kinds.WaitAddress]string{"": "yy--yy", "localhost": "yy--yy", "127.0.0.2": "-y--y-", "::1": "---yy-"} {
		for n, want := range open {
			spec := kinds.Wait{Address: address, Port: new(kinds.WaitPort(0x50 + n))}
			if got, err := isListening(tables, spec); err != nil || got != (want == 'y') {
				t.Errorf("%s: got %v, %v", spec.Key(), got, err)
			}
		}
	}
}

func FuzzListeners(f *testing.F) {
	f.Add(tables)
	f.Fuzz(func(t *testing.T, text string) {
		for _, listener := range parseListeners(text) {
			if !listener.IsValid() {
				t.Fatalf("read %v", listener)
			}
		}
	})
}
