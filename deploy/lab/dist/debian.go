package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
)

// debian builds the package of one architecture, and returns its path. The completions must be in the scratch folder.
func (r release) debian(arch, program string) (string, error) {
	// To dpkg only a tilde marks a version that comes before the release.
	version := strings.Replace(r.version, "-", "~", 1)
	variables := map[string]string{"VERSION": version, "ARCH": arch, "PROGRAM": program, "STAGE": r.scratch}
	config, err := nfpm.ParseFileWithEnvMapping("deploy/debian/nfpm.yaml", func(name string) string { return variables[name] })
	if err != nil {
		return "", err
	}
	config.MTime = epoch
	var packed bytes.Buffer
	if err := deb.Default.Package(&config.Info, &packed); err != nil {
		return "", err
	}
	path := filepath.Join(r.dir, fmt.Sprintf("%s_%s_%s.deb", companion, version, arch))
	return path, os.WriteFile(path, packed.Bytes(), 0o644)
}

var shells = []string{"bash", "zsh", "fish"}

// writeCompletions puts a script for each shell in the scratch folder. They come from a build that can run here.
func (r release) writeCompletions() error {
	native, err := r.compile(runtime.GOOS + "_" + runtime.GOARCH)
	if err != nil {
		return err
	}
	for _, shell := range shells {
		var script bytes.Buffer
		generate := exec.Command(filepath.Join(native, companion), "completion", shell)
		generate.Stdout = &script
		if err := runTool(generate); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.scratch, shell), script.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
