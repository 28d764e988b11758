package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"terraform.local/tfsystem/provider/internal/ansible/jinja"
	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// files reads templates and variables on the machine that runs Terraform, each once.
type files struct {
	plans *planned.Log
	// These hold functions, by path.
	templates, variables sync.Map
}

// read refuses a file that has changed since the plan, which does not hold it.
func (f *files) read(written string) ([]byte, error) {
	path, err := settings.LocalPath(written)
	if err != nil {
		return nil, err
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", written, fs.ErrNotExist)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", written)
	case info.Size() > schemas.MaxInlineContent:
		return nil, fmt.Errorf("%s is %d bytes long; the limit is 16 MiB", written, info.Size())
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return content, f.plans.Confirm(written, schemas.Digest(content))
}

// once keeps no error, since another resource of the apply may yet write the file.
func once[T any](cache *sync.Map, path string, load func() (T, error)) (T, error) {
	stored, has := cache.Load(path)
	if !has {
		stored, _ = cache.LoadOrStore(path, sync.OnceValues(load))
	}
	loaded, err := stored.(func() (T, error))()
	if err != nil {
		cache.Delete(path)
	}
	return loaded, err
}

func (f *files) template(path string) (*jinja.Template, error) {
	return once(&f.templates, path, func() (*jinja.Template, error) {
		text, err := f.read(path)
		if err != nil {
			return nil, err
		}
		return jinja.Parse(vars.Origin{File: path, Line: 1}, string(text))
	})
}

// loader looks where Ansible would: beside a template, in its role, and in the playbook's folder, which is the root module.
func (f *files) loader(dir string) jinja.Loader {
	folders := []string{dir}
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if filepath.Base(above) == "templates" {
			folders = []string{above, filepath.Dir(above), dir}
			break
		}
	}
	folders = append(folders, "templates", ".")
	var found sync.Map
	return func(name string) (*jinja.Template, error) {
		if !filepath.IsLocal(name) { // The name may be made of a host's facts.
			return nil, errors.New("a template can be included only by a relative name that stays inside its folder")
		}
		return once(&found, name, func() (*jinja.Template, error) {
			for _, folder := range folders {
				if template, err := f.template(filepath.Join(folder, name)); !errors.Is(err, fs.ErrNotExist) {
					return template, err
				}
			}
			return nil, fs.ErrNotExist
		})
	}
}

// merge reads files of variables, of which the last wins.
func (f *files) merge(paths []string) (*vars.Dict, error) {
	all := &vars.Dict{}
	for _, path := range paths {
		one, err := once(&f.variables, path, func() (*vars.Dict, error) { return f.readVariables(path) })
		if err != nil {
			return nil, err
		}
		for name, value := range one.All() {
			all.Set(name, value)
		}
	}
	return all, nil
}

func (f *files) readVariables(path string) (*vars.Dict, error) {
	text, err := f.read(path)
	if err != nil {
		return nil, err
	}
	loaded, err := pyyaml.Load(path, text)
	switch loaded := loaded.(type) {
	case nil:
		return &vars.Dict{}, err
	case *vars.Dict:
		return loaded, nil
	case vars.Refused:
		return nil, loaded.Err
	}
	return nil, fmt.Errorf("%s must hold variables by name, such as \"port: 80\"", path)
}
