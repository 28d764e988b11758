package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
)

func engineScript(version string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\necho '{\"terraform_version\": %q}'\n", version)
}

// publish serves a release of "engine" under /good, and under /damaged with a wrong checksum.
func publish(t *testing.T) *httptest.Server {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	if err := writer.AddFS(fstest.MapFS{"engine": {Data: engineScript("1.15.0")}}); err != nil {
		t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	name := "engine_1.15.0_" + runtime.GOOS + "_" + runtime.GOARCH + ".zip"
	sums := func(content []byte) *fstest.MapFile {
		return &fstest.MapFile{Data: fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(content), name)}
	}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"good/" + name:                     {Data: archive.Bytes()},
		"good/engine_1.15.0_SHA256SUMS":    sums(archive.Bytes()),
		"damaged/" + name:                  {Data: archive.Bytes()},
		"damaged/engine_1.15.0_SHA256SUMS": sums(nil),
	}))
	t.Cleanup(server.Close)
	return server
}

func TestFetchesOnceAndOnlyWhatPathLacks(t *testing.T) {
	server, path := publish(t), t.TempDir()
	t.Setenv("PATH", path)
	engine := tool{"an engine", engineFrom("1.11"), []source{conda{"engine", "1"}, release{server.URL + "/good", "1.15.0"}}}
	cache := t.TempDir()

	for _, c := range []struct {
		onPath          string
		pinned, fetched bool
	}{
		{"1.11.0", false, false},
		{"1.12.0-beta1", false, false},
		{"1.9.8", false, true},
		{"1.11.0", true, true},
	} {
		if err := os.WriteFile(filepath.Join(path, "engine"), engineScript(c.onPath), 0o755); err != nil {
			t.Fatal(err)
		}
		box := toolbox{cache: cache, links: t.TempDir(), pinned: c.pinned}
		if err := box.provide(t.Context(), "engine", engine); err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if got := engineFrom("1.11")(t.Context(), filepath.Join(box.links, "engine")); got != c.fetched {
			t.Errorf("%+v: linked is %v", c, got)
		}
		if c.fetched {
			server.Close() // from here on the cache must do
		}
	}
}

func TestBadReleasesAreNotInstalled(t *testing.T) {
	server := publish(t)
	for folder, want := range map[string]string{"/damaged": "does not match its published checksum", "/missing": "404"} {
		box := toolbox{cache: t.TempDir(), links: t.TempDir(), pinned: true}
		err := box.provide(t.Context(), "engine", tool{"an engine", nil, []source{release{server.URL + folder, "1.15.0"}}})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "put an engine on PATH") {
			t.Errorf("%s: %v", folder, err)
		}
		if links, _ := os.ReadDir(box.links); len(links) > 0 {
			t.Errorf("%s: linked %v", folder, links)
		}
	}
}
