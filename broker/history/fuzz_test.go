package history

import (
	"bytes"
	"testing"
)

func FuzzExport(f *testing.F) {
	f.Add([]byte(`{"tfsystem_history":1}` + "\r\n\n" + `{"object":"a","data":"YQ=="}` + "\n" + `{"subject":"a","event":{"version":1}}` + "\n" + `{"events":1}`))
	f.Fuzz(func(t *testing.T, export []byte) {
		read := func(export []byte) error {
			return readExport(bytes.NewReader(export), func(line exportLine) error {
				_, err := parseEntry(line.Subject, line.Event, line.Expires)
				return err
			})
		}
		if read(export) != nil || export[0] != '{' {
			return
		}
		// Exports can be joined, and one that has lost its end is refused.
		twice := bytes.Join([][]byte{export, export}, []byte("\n"))
		if err := read(twice); err != nil || read(twice[:bytes.LastIndexByte(twice, '}')]) == nil {
			t.Fatalf("%q twice: %v", export, err)
		}
	})
}
