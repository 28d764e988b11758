// Package wheels builds tiny Python packages, for hosts that have no index to install from.
package wheels

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
)

// Wheel is a package of one module.
type Wheel struct {
	Name, Version string
	// Source is the module's text.
	Source string
	// Requires has requirements as metadata spells them, such as `other; extra == "more"`.
	Requires []string
}

var (
	separators = regexp.MustCompile(`[-_.]+`)
	extraName  = regexp.MustCompile(`extra == "([^"]+)"`)
)

// Module is what to import: the name in lower case, with underscores.
func (w Wheel) Module() string { return separators.ReplaceAllString(strings.ToLower(w.Name), "_") }

// FileName is the name under which installers recognise the wheel.
func (w Wheel) FileName() string { return w.Module() + "-" + w.Version + "-py3-none-any.whl" }

func (w Wheel) metadata() string {
	text := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", w.Name, w.Version)
	for _, requirement := range w.Requires {
		if extra := extraName.FindStringSubmatch(requirement); extra != nil {
			text += "Provides-Extra: " + extra[1] + "\n"
		}
		text += "Requires-Dist: " + requirement + "\n"
	}
	return text
}

// Bytes is the wheel's file. The same wheel always gives the same bytes.
func (w Wheel) Bytes() []byte {
	var (
		file    bytes.Buffer
		record  strings.Builder
		archive = zip.NewWriter(&file)
		info    = w.Module() + "-" + w.Version + ".dist-info/"
	)
	add := func(name, content string) {
		entry, _ := archive.Create(name) // Writing to memory does not fail.
		_, _ = io.WriteString(entry, content)
		sum := sha256.Sum256([]byte(content))
		fmt.Fprintf(&record, "%s,sha256=%s,%d\n", name, base64.RawURLEncoding.EncodeToString(sum[:]), len(content))
	}
	add(w.Module()+".py", w.Source)
	add(info+"METADATA", w.metadata())
	add(info+"WHEEL", "Wheel-Version: 1.0\nGenerator: lab\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
	add(info+"RECORD", record.String()+info+"RECORD,,\n")
	_ = archive.Close()
	return file.Bytes()
}

// SourceName is the name under which installers recognise SourceBytes.
func (w Wheel) SourceName() string { return w.Module() + "-" + w.Version + ".zip" }

// SourceBytes is a source package whose build needs another package, and then yields the wheel.
func (w Wheel) SourceBytes(buildRequires string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range map[string]string{
		"PKG-INFO":       w.metadata(),
		"pyproject.toml": fmt.Sprintf("[build-system]\nrequires = [%q]\nbuild-backend = \"backend\"\nbackend-path = [\".\"]\n", buildRequires),
		"backend.py":     fmt.Sprintf("import shutil\ndef build_wheel(folder, *_, **__):\n    shutil.copy(%q, folder)\n    return %[1]q\n", w.FileName()),
		w.FileName():     string(w.Bytes()),
	} {
		entry, _ := archive.Create(w.Module() + "-" + w.Version + "/" + name) // Writing to memory does not fail.
		_, _ = io.WriteString(entry, content)
	}
	_ = archive.Close()
	return file.Bytes()
}

// Put writes wheels into a folder of a host, which it makes if need be. The folder then serves as find_links.
func Put(host *lab.Host, dir string, wheels ...Wheel) error {
	if _, err := host.Run("mkdir -p '" + strings.ReplaceAll(dir, "'", `'\''`) + "'"); err != nil {
		return err
	}
	for _, wheel := range wheels {
		if err := host.WriteFile(path.Join(dir, wheel.FileName()), wheel.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
