package kinds

import (
	"slices"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

// pythonMemo says what the resource made. For the virtualenv and for each package the first look decides.
type pythonMemo struct {
	Added []string `json:"added,omitempty"`
	Found []string `json:"found,omitempty"`

	FoundVirtualenv bool `json:"found_virtualenv,omitempty"`
	MadeVirtualenv  bool `json:"made_virtualenv,omitempty"`
	// PruneTo is the topmost directory that was made with the virtualenv.
	PruneTo string `json:"prune_to,omitempty"`
	// Dependencies came into that virtualenv unnamed, and so do not keep it from being removed.
	Dependencies []string `json:"dependencies,omitempty"`
}

func (m pythonMemo) after(done lifecycle.Done[schemas.PythonPackages, schemas.PythonState]) pythonMemo {
	before, after, named := done.Before, done.After, done.Spec.Packages()
	if after.Virtualenv == schemas.VirtualenvReady && !m.FoundVirtualenv && !m.MadeVirtualenv {
		m.MadeVirtualenv, m.PruneTo = before.Virtualenv == schemas.VirtualenvMissing, before.MissingFrom
		m.FoundVirtualenv = !m.MadeVirtualenv
	}
	for _, installed := range after.Environment {
		switch name := installed.Name; {
		case slices.Contains(m.Added, name):
		case !slices.Contains(named, name):
			if !before.Has(name) && m.MadeVirtualenv {
				m.Dependencies = append(m.Dependencies, name)
			}
		case !before.Has(name) && !slices.Contains(m.Found, name):
			m.Added = append(m.Added, name)
		default:
			m.Found = append(m.Found, name)
		}
	}
	if !done.Failed {
		// What was released and is still there stayed because something requires it.
		if m.MadeVirtualenv {
			m.Dependencies = append(m.Dependencies, done.Spec.Release...)
		}
		gone := func(name string) bool { return !after.Has(name) }
		over := func(name string) bool { return gone(name) || !slices.Contains(named, name) }
		m.Added, m.Found = slices.DeleteFunc(m.Added, over), slices.DeleteFunc(m.Found, over)
		m.Dependencies = slices.DeleteFunc(m.Dependencies, gone)
	}
	// Hosts with equal memos share a job.
	m.Added, m.Found, m.Dependencies = otherThan(m.Added, nil), otherThan(m.Found, nil), otherThan(m.Dependencies, nil)
	return m
}

// otherThan is the sorted set of the names that are not among those excluded.
func otherThan(names, excluded []string) []string {
	sorted := slices.Compact(slices.Sorted(slices.Values(names)))
	return slices.DeleteFunc(sorted, func(name string) bool { return slices.Contains(excluded, name) })
}
