// Package difference is what a plan tells tfsystem diff. The provider writes a file for each resource into a private folder.
package difference

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
)

// These variables ask a plan for its differences. Only the first is required.
const (
	DirVariable  = "TFSYSTEM_DIFF_DIR"
	HostVariable = "TFSYSTEM_DIFF_HOSTS"
	KeyVariable  = "TFSYSTEM_DIFF_KEY"
)

// Resource is what an apply of one resource would do.
type Resource struct {
	Kind, ID, Key string
	// Members are its hosts within the limit, whether they differ or not.
	Members []string
	Hosts   map[string]Host
}

// Host is what it would do on one host.
type Host struct {
	Summary string
	// Failed says that the Summary is why the host could not be read.
	Failed bool
	// IfTriggered says that the host is changed only if other changes there call for it.
	IfTriggered bool
	Attributes  []Attribute
}

// Attribute is one that differs. A list or a map has a line for each element.
type Attribute struct {
	Name, Found, Wanted string
	// Lines is false for a single value.
	Lines bool
	// Private marks content that not everyone on the host may read.
	Private bool
}

// Write adds a resource to a folder.
func Write(dir string, r Resource) error {
	file, err := os.CreateTemp(dir, "*.json")
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(r), file.Close())
}

// ReadAll returns all that Write has added.
func ReadAll(dir string) ([]Resource, error) {
	entries, err := os.ReadDir(dir)
	all := make([]Resource, len(entries))
	for n, entry := range entries {
		encoded, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err == nil {
			err = json.Unmarshal(encoded, &all[n])
		}
		if err != nil {
			return nil, err
		}
	}
	return all, err
}
