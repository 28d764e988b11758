package files

import (
	"testing"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

func FuzzInspection(f *testing.F) {
	f.Add([]byte("/a\x0081a4 0 0 1 1700000000\ncx"), []byte(nil), 0)
	f.Add([]byte("/a\x00"), []byte("stat: /a: No such file or directory\n"), 1)
	f.Fuzz(func(t *testing.T, stdout, stderr []byte, exitCode int) {
		entry, err := parseInspection("/a", jobs.Output{Stdout: stdout, Stderr: stderr, ExitCode: exitCode})
		if err == nil && (entry.UID < 0 || entry.Mode > 0o7777 || entry.Content != nil && entry.SHA256 != schemas.Digest(entry.Content)) {
			t.Fatalf("read %+v", entry)
		}
		if err == nil && entry.Type == schemas.Missing && len(stdout)+len(stderr) == 0 {
			t.Fatal("no answer is read as absent")
		}
	})
}
