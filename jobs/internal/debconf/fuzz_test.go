package debconf

import "testing"

func FuzzDatabase(f *testing.F) {
	f.Add("installed\nconfig Name: a/b\nconfig Value: x\\ny\nconfig Owners: a:amd64, c\ntemplates Type: string\n")
	f.Add("passwords Name: a/b\npasswords Value: hunter2\npasswords Flags: seen\n")
	f.Fuzz(func(t *testing.T, printed string) {
		if state := parseState(printed, "a"); state.Private && (state.Answer.Value != nil || !state.Exists) {
			t.Fatalf("a password would reach the record: %+v", state)
		}
	})
}
