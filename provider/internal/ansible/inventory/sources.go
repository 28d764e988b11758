package inventory

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/textfile"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

const (
	maxFileBytes = 64 << 20

	exportAdvice = "write it to a file with `ansible-inventory -i SOURCE --list --yaml --export --output hosts.yml`, and use that"
)

var (
	// yamlExtensions is in the order in which Ansible looks for a file of variables.
	yamlExtensions = []string{"", ".yml", ".yaml", ".json"}

	ignoredInFolder = regexp.MustCompile(`^\.|^(host_vars|group_vars|vars_plugins)$|(~|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry))$`)
	startsAsYAML    = regexp.MustCompile(`\A(\s*#.*\n)*\s*(---|- |\{|[^\s\[]+:\s)`)
)

// readSources returns the folder in which group_vars and host_vars would be.
func (g *graph) readSources(path string) (dir string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return filepath.Dir(path), g.readSource(path)
	}
	files, err := filesUnder(path, func(name string, _ bool) bool { return !ignoredInFolder.MatchString(name) })
	if err != nil {
		return "", err
	}
	if len(files) == 0 {
		return "", fmt.Errorf("%s: the folder has no inventory file; those that end in .txt, .cfg and the like count only when named themselves", path)
	}
	for _, file := range files {
		if err := g.readSource(file); err != nil {
			return "", err
		}
	}
	return path, nil
}

// filesUnder lists by name, depth first, and follows links.
func filesUnder(dir string, wanted func(name string, isDir bool) bool) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isDir := isFolder(path)
		if !wanted(entry.Name(), isDir) {
			continue
		}
		found := []string{path}
		if isDir {
			if found, err = filesUnder(path, wanted); err != nil {
				return nil, err
			}
		}
		files = append(files, found...)
	}
	return files, nil
}

// isFolder leaves it to readFile to say what is wrong with a path.
func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s: not a regular file", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s: a file of an inventory may have at most %d MiB", path, maxFileBytes>>20)
	}
	return os.ReadFile(path)
}

func (g *graph) readSource(path string) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(data, []byte("#!")) || bytes.HasPrefix(data, []byte("\x7fELF")) {
		return fmt.Errorf("%s: this is a program, and dynamic inventories are never run; %s", path, exportAdvice)
	}
	text, err := textfile.Decode(path, data)
	if err != nil {
		return err
	}
	if g.file, err = filepath.Abs(path); err != nil {
		return err
	}
	switch extension := filepath.Ext(path); {
	case strings.TrimSpace(text) == "":
		return fmt.Errorf("%s: the file is empty, as after an export that failed; if it is meant to have no hosts, put a comment in it", path)
	case pyyaml.IsVaulted(text):
		return fmt.Errorf("%s: the file is %w; decrypt it with `ansible-vault decrypt`, and move its secrets into sensitive Terraform variables", path, pyyaml.ErrVaulted)
	case extension == ".toml":
		return fmt.Errorf("%s: TOML is not supported; %s", path, exportAdvice)
	case slices.Contains(yamlExtensions, extension):
		return g.readYAMLOrINI(path, text)
	case startsAsYAML.MatchString(text):
		if err := g.readINI(path, text); err != nil {
			return fmt.Errorf("%w; if the file is YAML, its name must end in .yml, in lower case", err)
		}
		return nil
	}
	return g.readINI(path, text)
}

// readYAMLOrINI goes by the content, as Ansible reads INI from a file of any name.
func (g *graph) readYAMLOrINI(path, text string) error {
	document, err := pyyaml.Load(path, []byte(text))
	if groups, is := document.(*vars.Dict); is && groups.Len() > 0 {
		return yamlFile{path, text}.readGroups(g, groups)
	}
	if startsAsYAML.MatchString(text) {
		return cmp.Or(err, fmt.Errorf("%s: a YAML inventory is a mapping of groups, such as all, and this file has none", path))
	}
	iniErr := g.readINI(path, text)
	if iniErr != nil && err != nil && filepath.Ext(path) != "" {
		return err
	}
	return iniErr
}
