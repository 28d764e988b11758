package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// debian builds the package of one architecture with deploy/debian/build, and returns its path.
func (r release) debian(arch, program string) (string, error) {
	// The completions come from a program that can run here.
	native, err := r.compile(runtime.GOOS + "_" + runtime.GOARCH)
	if err != nil {
		return "", err
	}
	// To dpkg only a tilde marks a version that comes before the release.
	version := strings.Replace(r.version, "-", "~", 1)
	path := filepath.Join(r.dir, fmt.Sprintf("%s_%s_%s.deb", companion, version, arch))
	build := exec.Command("sh", "deploy/debian/build", filepath.Join(r.scratch, "debian_"+arch), path)
	build.Env = append(os.Environ(), "VERSION="+version, "ARCH="+arch, "PROGRAM="+program,
		"NATIVE="+filepath.Join(native, companion), fmt.Sprint("SOURCE_DATE_EPOCH=", epoch.Unix()))
	return path, runTool(build)
}
