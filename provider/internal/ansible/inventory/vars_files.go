package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/textfile"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// readVarsFolders reads only the files that apply to some host, as Ansible does.
func (g *graph) readVarsFolders(dir string, members map[string][]string) error {
	groupVars, err := findVarsFolder(filepath.Join(dir, "group_vars"))
	if err != nil {
		return err
	}
	for _, group := range g.groupOrder {
		if len(members[group.name]) == 0 {
			continue
		}
		if group.varsFiles, err = groupVars.read(group.name); err != nil {
			return err
		}
	}
	hostVars, err := findVarsFolder(filepath.Join(dir, "host_vars"))
	if err != nil {
		return err
	}
	for _, host := range g.hostOrder {
		layers, err := hostVars.read(host.name)
		if err != nil {
			return err
		}
		host.layers = append(host.layers, layers...)
	}
	return nil
}

// varsFolder is the path of group_vars or host_vars, or empty if there is none.
type varsFolder string

func findVarsFolder(path string) (varsFolder, error) {
	if has, err := exists(path); !has {
		return "", err
	}
	if !isFolder(path) {
		return "", fmt.Errorf("%s: this must be a folder, with a file for each group or host", path)
	}
	return varsFolder(path), nil
}

// exists counts a broken link, so that reading it fails and its variables do not pass for undefined.
func exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return false, nil
	}
	return err == nil, err
}

func (f varsFolder) read(name string) (layers []*vars.Dict, err error) {
	files, err := f.filesOf(name)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		layer, err := readVarsFile(file)
		if err != nil {
			return nil, err
		}
		if layer != nil {
			layers = append(layers, layer)
		}
	}
	return layers, nil
}

// filesOf takes only the first of NAME, NAME.yml, NAME.yaml and NAME.json.
func (f varsFolder) filesOf(name string) ([]string, error) {
	if f == "" || !filepath.IsLocal(name) {
		return nil, nil
	}
	for _, extension := range yamlExtensions {
		path := filepath.Join(string(f), name+extension)
		switch has, err := exists(path); {
		case err != nil:
			return nil, err
		case has && isFolder(path):
			return filesUnder(path, holdsVars)
		case has:
			return []string{path}, nil
		}
	}
	return nil, nil
}

func holdsVars(name string, isDir bool) bool {
	if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") {
		return false
	}
	extension := filepath.Ext(name)
	return extension == "" || !isDir && slices.Contains(yamlExtensions, extension)
}

func readVarsFile(path string) (*vars.Dict, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(path, data)
	if err != nil {
		return nil, err
	}
	document, err := pyyaml.Load(path, []byte(text))
	if err != nil {
		return nil, err
	}
	return yamlFile{path, text}.variables(document)
}
