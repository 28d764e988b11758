package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// unpacked is a package of the system that is not installed, since that would start a service.
type unpacked string

func (u unpacked) String() string { return "deb-" + string(u) }

func (u unpacked) install(ctx context.Context, program, dir string) (string, error) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", err
	}
	log.Printf("unpacking %s from the package %s", program, string(u))
	if err := unpack(ctx, "", dir, string(u)); err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(dir, "usr/bin", program))
}

// unpack gives apt its own lists, so it needs no root and the system stays as it is. Without a line for sources.list it takes the system's sources.
func unpack(ctx context.Context, source, into string, packages ...string) error {
	state, err := os.MkdirTemp("", "tfsystem-apt-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)
	lists, sources := filepath.Join(state, "lists"), filepath.Join(state, "sources.list")
	if err := errors.Join(os.MkdirAll(filepath.Join(lists, "partial"), 0o755), os.Chmod(state, 0o755), os.WriteFile(sources, []byte(source), 0o644)); err != nil {
		return err
	}
	own := []string{"-qq", "-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + state}
	if source != "" {
		own = append(own, "-o", "Dir::Etc::SourceList="+sources, "-o", "Dir::Etc::SourceParts=-")
	}
	for _, args := range [][]string{{"update"}, append([]string{"download"}, packages...)} {
		cmd := exec.CommandContext(ctx, "apt-get", slices.Concat(args, own)...)
		cmd.Dir = state
		if err := show(cmd); err != nil {
			return err
		}
	}
	debs, err := filepath.Glob(filepath.Join(state, "*.deb"))
	for _, deb := range debs {
		err = errors.Join(err, show(exec.CommandContext(ctx, "dpkg-deb", "--extract", deb, into)))
	}
	return err
}
