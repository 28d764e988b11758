package schemas_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
)

func TestModesChangeAsWithChmod(t *testing.T) {
	const clause = `([ugoa]{1,3}([-+=]([ugo]|[rwxXst]{0,4})){1,2}|[-+][st])`
	dir := t.TempDir()
	var paths []string
	for n := range 16 {
		at, create := filepath.Join(dir, strconv.Itoa(n)), os.Mkdir
		if n%2 == 0 {
			create = func(at string, mode os.FileMode) error { return os.WriteFile(at, nil, mode) }
		}
		if err := create(at, 0o700); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, at)
	}
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		change := schemas.ModeChange(rapid.StringMatching(clause+"(,"+clause+"){0,3}").Draw(t, "change"))
		before := rapid.SliceOfN(rapid.Uint32Range(0, 0o7777), len(paths), len(paths)).Draw(t, "modes")
		for n, at := range paths {
			if err := syscall.Chmod(at, before[n]); err != nil {
				t.Fatal(err)
			}
		}
		if said, err := exec.CommandContext(ctx, "chmod", append([]string{"--", string(change)}, paths...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
		for n, at := range paths {
			var stat syscall.Stat_t
			if err := syscall.Stat(at, &stat); err != nil {
				t.Fatal(err)
			}
			old, isDir := schemas.Mode(before[n]), n%2 == 1
			if got, want := change.Apply(old, isDir), schemas.Mode(stat.Mode&0o7777); got != want {
				t.Fatalf("%s makes %s of %s (directory: %v), and chmod %s", change, got, old, isDir, want)
			}
		}
	})
}

func TestModesThatAreRefused(t *testing.T) {
	for change, words := range map[schemas.ModeChange]string{
		"": "octal digits", "64": "octal digits", "0888": "octal digits", "u=rw,": "octal digits", "u=rw, go=": "octal digits", "u=gw": "octal digits",
		"preserve": "symbolic", "+x": `as in "a+x"`, "=": "umask", "g=u,u=r": "at every apply", schemas.ModeChange(strings.Repeat("u+r,", 99)): "limit",
	} {
		if err := change.Check(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: %v", change, err)
		}
	}
	for _, change := range []schemas.ModeChange{"644", "u=rw,go=", "go-w", "a+X", "g+s", "+t", "u=rwX,g=rX,o=", "a-x,a+X", "u+rw,g=u,o="} {
		if err := change.Check(); err != nil {
			t.Errorf("%q: %v", change, err)
		}
	}
}

func TestModesThatAgree(t *testing.T) {
	for _, c := range []struct {
		a, b          schemas.ModeChange
		ofFile, ofDir bool
	}{
		{"0644", "go-w", true, true},
		{"0664", "go-w", false, false},
		{"u+x", "o-r", true, true},
		{"g+w", "go-w", false, false},
		{"0644", "a+X", true, false},
		{"2750", "u=rwx,g=rx,o=", false, true},
		{"g=u", "g=r", false, false},
		{"0600", "0640", false, false},
	} {
		for isDir, want := range map[bool]bool{false: c.ofFile, true: c.ofDir} {
			if c.a.AgreesWith(c.b, isDir) != want || c.b.AgreesWith(c.a, isDir) != want {
				t.Errorf("%s and %s (directory: %v) must agree: %v", c.a, c.b, isDir, want)
			}
		}
	}
}

func FuzzModeChange(f *testing.F) {
	for _, seed := range []string{"644", "02750", "u=rwX,g=u-w,o=", "+t"} {
		f.Add(seed, uint32(0o4711), false)
	}
	f.Fuzz(func(t *testing.T, text string, bits uint32, isDir bool) {
		change := schemas.ModeChange(text)
		if change.Check() != nil {
			return
		}
		if changed := change.Apply(schemas.Mode(bits&0o7777), isDir); changed > 0o7777 || !change.Holds(changed, isDir) {
			t.Fatalf("%q leads to %s, where it does not hold", text, changed)
		}
		if clean := schemas.ModeChange(change.Clean()); !clean.AgreesWith(change, isDir) || !clean.IsSymbolic() && len(clean) != 4 {
			t.Fatalf("%q is cleaned to %q", text, clean)
		}
	})
}
