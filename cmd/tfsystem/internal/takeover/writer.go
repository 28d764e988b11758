package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/cmd/tfsystem/internal/blocks"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
)

// readsAtOnce bounds the memory too, since a read may bring 16 MiB.
const readsAtOnce = 32

// Writer gathers blocks, and what went wrong on the way.
type Writer struct {
	Provider *provider.Direct
	// Root has the names that are taken.
	Root *module.Module
	// Files is the folder for content that does not fit in a block.
	Files string
	// ShowPrivate includes the content of files that not everyone on the host may read. HasPrivate then says whether the blocks have any.
	ShowPrivate, HasPrivate bool

	// Notes tell what was left out, or written to a file.
	Notes    []string
	problems []error
	shut     []string
	blocks   []string
}

func (w *Writer) note(format string, args ...any) {
	w.Notes = append(w.Notes, fmt.Sprintf(format, args...))
}

// String is the configuration.
func (w *Writer) String() string { return strings.Join(w.blocks, "\n") }

// Err has a line for each thing that could not be read.
func (w *Writer) Err() error { return errors.Join(w.problems...) }

// Adopt adds blocks for things on a host, or on each member of a group.
func (w *Writer) Adopt(ctx context.Context, selector string, wanted []Thing) {
	hosts, err := w.Provider.Members([]string{selector})
	if err == nil && len(hosts) == 0 {
		err = fmt.Errorf("%s is empty, or the inventory says that it is gone", selector)
	}
	if err != nil {
		w.problems = append(w.problems, err)
	}
	var things []Thing
	for _, t := range wanted {
		for _, t.Host = range hosts {
			things = append(things, t)
		}
	}
	w.add(ctx, things, w.fail)
}

// fail tells only once of a host that cannot be entered.
func (w *Writer) fail(t Thing, err error) {
	switch failure, _ := errors.AsType[*schemas.Failure](err); {
	case failure == nil || !failure.Code.ShutsOut():
		w.problems = append(w.problems, fmt.Errorf("%s: %w", t, err))
	case !slices.Contains(w.shut, t.Host):
		w.shut, w.problems = append(w.shut, t.Host), append(w.problems, fmt.Errorf("%s: %w", t.Host, err))
	}
}

// group is one thing that is the same on some hosts.
type group struct {
	*reading
	hosts []string
	// hasRivals says that the thing is otherwise on other hosts.
	hasRivals bool
}

func (w *Writer) add(ctx context.Context, things []Thing, failed func(Thing, error)) {
	readings, errs := make([]*reading, len(things)), make([]error, len(things))
	inParallel(len(things), func(i int) { readings[i], errs[i] = w.read(ctx, things[i]) })
	var groups []*group
	alike, seen := map[string]*group{}, map[string]bool{}
	for i, r := range readings {
		if seen[things[i].String()] {
			continue
		}
		if seen[things[i].String()] = true; errs[i] != nil {
			failed(things[i], errs[i])
			continue
		}
		looks := schemas.Digest(fmt.Append(nil, r.Kind, r.Key, r.digest, r.remarks, hcltext.Inline(cty.ObjectVal(r.attributes))))
		if alike[looks] == nil {
			alike[looks] = &group{reading: r}
			groups = append(groups, alike[looks])
		}
		alike[looks].private = alike[looks].private || r.private
		alike[looks].hosts = append(alike[looks].hosts, r.Host)
	}
	names, versions := w.takenNames(), map[[2]string]int{}
	for _, g := range groups {
		versions[[2]string{g.Kind, g.Key}]++
	}
	for _, g := range groups {
		g.hasRivals = versions[[2]string{g.Kind, g.Key}] > 1
		if g.digest != "" {
			if err := w.fetch(ctx, g.reading); err != nil {
				failed(g.Thing, err)
				continue
			}
		}
		w.blocks = append(w.blocks, g.render(names)...)
		w.HasPrivate = w.HasPrivate || g.private
		if slices.Contains(g.remarks, unmanagedRemark) {
			w.note("%s: its content is private, so the block does not manage it; --show-private includes it", g)
		}
	}
}

func inParallel(count int, do func(i int)) {
	var workers errgroup.Group
	workers.SetLimit(readsAtOnce)
	for i := range count {
		workers.Go(func() error { do(i); return nil })
	}
	_ = workers.Wait() // None fails.
}

func (w *Writer) takenNames() blocks.Names {
	names := blocks.Names{}
	for _, block := range w.Root.Blocks("resource") {
		if len(block.Labels) == 2 {
			names.Claim(block.Labels[0], block.Labels[1])
		}
	}
	for _, block := range w.Root.Blocks("variable") {
		names.Claim("var", strings.Join(block.Labels, ""))
	}
	return names
}
