package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARemoteHasOneName(t *testing.T) {
	for _, remote := range []string{
		"git@git.example.com:ops/infra.git", "git.example.com:/ops/infra", "ssh://git@git.example.com:2222/ops/infra.git",
		"https://Git.Example.com/ops/infra/", "https://ci:p@ss/w%rd@git.example.com/ops/infra.git",
	} {
		if got := plainRemote(remote); got != "git.example.com/ops/infra" {
			t.Errorf("%s: got %s", remote, got)
		}
	}
}

func FuzzRemote(f *testing.F) {
	f.Add("ci:token")
	f.Add("a/b:c@d://")
	f.Fuzz(func(t *testing.T, credentials string) {
		if got := plainRemote("https://" + credentials + "@git.example.com/infra"); got != "git.example.com/infra" {
			t.Fatalf("with %q it is %q", credentials, got)
		}
	})
}

func checkout(t *testing.T, remotes ...string) (module string) {
	top := t.TempDir()
	git(top, "init")
	for _, remote := range remotes {
		git(top, append([]string{"remote", "add"}, strings.Fields(remote)...)...)
	}
	module = filepath.Join(top, "prod", "web")
	if err := os.MkdirAll(filepath.Join(module, ".terraform"), 0o700); err != nil {
		t.Fatal(err)
	}
	return module
}

func TestDefault(t *testing.T) {
	t.Setenv("TF_WORKSPACE", "")
	t.Setenv("TF_DATA_DIR", "")
	expect := func(dir, want string) {
		t.Helper()
		if got := Default(dir); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const name = "git.example.com/ops/infra/prod/web"
	laptop := checkout(t, "fork git@git.example.com:me/infra.git", "origin git@git.example.com:ops/infra.git")
	expect(laptop, name)
	expect(checkout(t, "ci https://ci:token@git.example.com/ops/infra"), name)
	alone, _ := filepath.EvalSymlinks(checkout(t))
	expect(alone, alone)

	if err := os.WriteFile(filepath.Join(laptop, ".terraform", "environment"), []byte("staging\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(laptop, name+"@staging")
	t.Setenv("TF_WORKSPACE", "default")
	expect(laptop, name)
}

func TestEachStateOfAFolderIsAProject(t *testing.T) {
	t.Setenv("TF_DATA_DIR", "")
	t.Setenv("TF_HTTP_ADDRESS", "https://git.example.com/state/prod")
	dir := checkout(t)
	named := func(backend string) string {
		if err := os.WriteFile(filepath.Join(dir, ".terraform", "terraform.tfstate"), []byte(`{"version": 3, "backend": `+backend+`}`), 0o600); err != nil {
			t.Fatal(err)
		}
		return Default(dir)
	}
	names := map[string]bool{}
	for _, alike := range [][]string{
		{`null`, `{"type": "local", "config": {"path": null}}`},
		{`{"type": "s3", "config": {"bucket": "b", "key": "prod"}}`, `{"type": "s3", "config": {"bucket": "b", "key": "prod", "secret_key": "x", "encrypt": true}}`},
		{`{"type": "s3", "config": {"bucket": "b", "key": "staging"}}`},
		{`{"type": "http", "config": {"address": null}}`, `{"type": "http", "config": {"address": "https://ci:token@git.example.com/state/prod"}}`},
		{`{"type": "http", "config": {"address": "https://git.example.com/state/staging"}}`},
	} {
		name := named(alike[0])
		if other := named(alike[len(alike)-1]); other != name || names[name] {
			t.Errorf("%s gives %s and %s, beside %v", alike, name, other, names)
		}
		names[name] = true
	}
}
