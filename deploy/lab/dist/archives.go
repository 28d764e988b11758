package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// epoch dates every entry, so that one commit and one Go give the same bytes on any day.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// modeFor gives programs, which are the files without an extension, their x bits.
func modeFor(file string) fs.FileMode {
	if filepath.Ext(file) == "" {
		return 0o755
	}
	return 0o644
}

func writeZip(path, name, program string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	archive, header := zip.NewWriter(&packed), &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: epoch}
	header.SetMode(modeFor(program))
	entry, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	_, err = entry.Write(content)
	return errors.Join(err, archive.Close(), os.WriteFile(path, packed.Bytes(), 0o644))
}

func writeTar(path string, files ...string) error {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: filepath.Base(file), Mode: int64(modeFor(file)), Size: int64(len(content)), ModTime: epoch}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressor.Close(), os.WriteFile(path, packed.Bytes(), 0o644))
}

// writeSums writes what sha256sum -c reads.
func writeSums(path string, files []string) error {
	var sums []byte
	for _, file := range slices.Sorted(slices.Values(files)) {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), filepath.Base(file))
	}
	return os.WriteFile(path, sums, 0o644)
}
