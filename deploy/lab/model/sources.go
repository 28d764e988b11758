package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

func treeSource(version int) string { return fmt.Sprint("tree", version) }

func archiveSource(version int) string { return treeSource(version) + ".tar" }

// writeSources puts the trees and archives that a module names into its folder.
func writeSources(dir string, m module) error {
	for _, r := range m.ofKind(tree, archive) {
		if err := writeSource(dir, r.version); err != nil {
			return err
		}
	}
	return nil
}

func writeSource(dir string, version int) error {
	var packed bytes.Buffer
	packer := tar.NewWriter(&packed)
	files := treeFiles(version)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := packer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}); err != nil {
			return err
		}
		_, err := packer.Write([]byte(files[name]))
		if err = errors.Join(err, writeFile(filepath.Join(dir, treeSource(version), name), files[name])); err != nil {
			return err
		}
	}
	if err := packer.Close(); err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, archiveSource(version)), packed.String())
}

// writeFile writes a file of this machine, and makes its folder.
func writeFile(name, content string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.WriteFile(name, []byte(content), 0o600)
}
