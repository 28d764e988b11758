package pkg

import (
	"context"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// permit fails unless a change may remove these other packages.
type permit func(removed []string) error

// allowing is the permit of a change that is called doing, such as "install nginx".
func (s *session) allowing(doing string, allowed []string) permit {
	return func(removed []string) error {
		refused := others(removed, allowed)
		if len(refused) == 0 {
			return nil
		}
		slices.Sort(refused)
		return schemas.Failf(schemas.CodeHost,
			"cannot %s: %s would have to remove %s; if they are to go, list them in allow_removals, and let no other resource declare them",
			doing, s.name, list(refused))
	}
}

// sideEffects is the other packages that a removal takes along, and those that it brings in to stand for what has gone.
type sideEffects struct{ removed, added []string }

func (f sideEffects) none() bool { return len(f.removed)+len(f.added) == 0 }

// remove takes along only the allowed. Of the released, it leaves those that others need. It returns what has gone.
func (s *session) remove(ctx context.Context, spec kinds.Pkg, names, released []string) ([]string, error) {
	all := lists.Sorted(slices.Concat(names, released))
	if len(all) == 0 {
		return nil, nil
	}
	more, err := s.sideEffects(ctx, s, all)
	if err == nil && !more.none() && len(all) > 1 && len(released) > 0 {
		if all, err = s.unneeded(ctx, names, released); err == nil && len(all) > 0 {
			more, err = s.sideEffects(ctx, s, all)
		}
	}
	if err != nil || !more.none() && len(names) == 0 {
		return nil, err
	}
	doing, asked := "remove "+list(all), len(all)
	for !more.none() {
		if len(more.added) > 0 {
			return nil, schemas.Failf(schemas.CodeHost,
				"cannot %s: %s would install %s in its place; install that first, or remove what needs it", doing, s.name, list(more.added))
		}
		all = append(all, more.removed...)
		if more, err = s.sideEffects(ctx, s, all); err != nil {
			return nil, err
		}
	}
	if err := s.allowing(doing, spec.AllowRemovals)(all[asked:]); err != nil {
		return nil, err
	}
	if !spec.Purge {
		return all, s.change(ctx, doing, s.uninstall, all)
	}
	// The others go first and by themselves, since nobody has asked for their files to go.
	if err := s.change(ctx, doing, s.uninstall, all[asked:]); err != nil {
		return nil, err
	}
	return all, s.change(ctx, doing, s.purge, all[:asked])
}

// unneeded adds to names those of the released that can go with them.
func (s *session) unneeded(ctx context.Context, names, released []string) ([]string, error) {
	for before := -1; before != len(names); {
		before = len(names)
		for _, name := range released {
			if slices.Contains(names, name) {
				continue
			}
			with := append(slices.Clone(names), name)
			if more, err := s.sideEffects(ctx, s, with); err != nil {
				return nil, err
			} else if more.none() {
				names = with
			}
		}
	}
	return names, nil
}
