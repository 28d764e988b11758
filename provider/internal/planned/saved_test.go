package planned

import (
	"archive/zip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unicode/utf8"
)

func FuzzTag(f *testing.F) {
	f.Add("web1,@db", []byte("\x0a\x03"))
	f.Add(`"`, []byte(`"`+TagKey+`":"`+"\x00"))
	f.Fuzz(func(t *testing.T, limit string, before []byte) {
		if !utf8.ValidString(limit) || storedTag.Match(before) {
			return
		}
		want := Tag{Run: "run", Limit: limit}
		encoded, encodeErr := json.Marshal(want)
		file, err := os.Create(filepath.Join(t.TempDir(), "plan"))
		if err != nil {
			t.Fatal(err)
		}
		archive := zip.NewWriter(file)
		entry, err := archive.Create("tfplan")
		if err == nil {
			_, err = entry.Write(append(before, `{"`+TagKey+`":"`+base64.StdEncoding.EncodeToString(encoded)+`"}`...))
		}
		if err := errors.Join(encodeErr, err, archive.Close(), file.Close()); err != nil {
			t.Fatal(err)
		}
		if got := tagIn(file.Name()); got == nil || *got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
