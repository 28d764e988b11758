package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// release is the folder where a program's makers publish its zip files and their SHA256SUMS.
type release struct{ url, version string }

func (r release) String() string { return "release-" + r.version }

func (r release) install(ctx context.Context, program, dir string) (string, error) {
	log.Printf("downloading %s from %s", program, r.url)
	prefix := program + "_" + r.version + "_"
	name := prefix + runtime.GOOS + "_" + runtime.GOARCH + ".zip"
	sums, err := r.get(ctx, prefix+"SHA256SUMS")
	if err != nil {
		return "", err
	}
	archive, err := r.get(ctx, name)
	if err != nil {
		return "", err
	}
	if !bytes.Contains(sums, fmt.Appendf(nil, "%x  %s", sha256.Sum256(archive), name)) {
		return "", fmt.Errorf("%s does not match its published checksum", name)
	}

	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return "", err
	}
	content, err := fs.ReadFile(files, program)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, program)
	return path, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(path, content, 0o755))
}

func (r release) get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url+"/"+name, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	return io.ReadAll(response.Body)
}
