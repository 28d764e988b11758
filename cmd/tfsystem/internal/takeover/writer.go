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

// writer gathers blocks, and what went wrong on the way.
type writer struct {
	Options
	provider *provider.Direct
	names    blocks.Names

	blocks []string
	// hasPrivate says that the blocks hold content which not everyone on its host may read.
	hasPrivate bool
	// notes tell what was left out, or written to a file.
	notes    []string
	problems []error
	// shutOut has the hosts that could not be logged in to.
	shutOut []string
}

func (w *writer) note(format string, args ...any) {
	w.notes = append(w.notes, fmt.Sprintf(format, args...))
}

// adopt adds blocks for things on a host, or on each member of a group.
func (w *writer) adopt(ctx context.Context, selector string, wanted []Thing) {
	hosts, err := w.provider.Members([]string{selector})
	if err == nil && len(hosts) == 0 {
		err = fmt.Errorf("%s is empty, or the inventory says that it is gone", selector)
	}
	if err != nil {
		w.problems = append(w.problems, err)
	}
	var things []Thing
	for _, t := range wanted {
		for _, host := range hosts {
			t.Host = host
			things = append(things, t)
		}
	}
	w.add(ctx, things, w.fail)
}

// fail tells only once of a host that cannot be logged in to.
func (w *writer) fail(t Thing, err error) {
	switch failure, _ := errors.AsType[*schemas.Failure](err); {
	case failure == nil || !failure.Code.ShutsOut():
		w.problems = append(w.problems, fmt.Errorf("%s: %w", t, err))
	case !slices.Contains(w.shutOut, t.Host):
		w.shutOut = append(w.shutOut, t.Host)
		w.problems = append(w.problems, fmt.Errorf("%s: %w", t.Host, err))
	}
}

// group is one thing that is the same on some hosts.
type group struct {
	*reading
	hosts []string
}

func (w *writer) add(ctx context.Context, things []Thing, failed func(Thing, error)) {
	readings, errs := make([]*reading, len(things)), make([]error, len(things))
	inParallel(len(things), func(i int) { readings[i], errs[i] = w.read(ctx, things[i]) })
	var groups []*group
	alike, seen := map[string]*group{}, map[string]bool{}
	variants := map[place]int{} // of each thing, on all hosts
	for i, r := range readings {
		if seen[things[i].String()] {
			continue
		}
		seen[things[i].String()] = true
		if errs[i] != nil {
			failed(things[i], errs[i])
			continue
		}
		fingerprint := schemas.Digest(fmt.Append(nil, r.Kind, r.Key, r.digest, r.remarks, hcltext.Inline(cty.ObjectVal(r.attributes))))
		if alike[fingerprint] == nil {
			alike[fingerprint] = &group{reading: r}
			groups = append(groups, alike[fingerprint])
			variants[place{kind: r.Kind, key: r.Key}]++
		}
		g := alike[fingerprint]
		g.private = g.private || r.private
		g.hosts = append(g.hosts, r.Host)
	}
	for _, g := range groups {
		if g.digest != "" {
			if err := w.fetch(ctx, g.reading); err != nil {
				failed(g.Thing, err)
				continue
			}
		}
		w.blocks = append(w.blocks, g.render(w.names, variants[place{kind: g.Kind, key: g.Key}] > 1)...)
		w.hasPrivate = w.hasPrivate || g.private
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

func takenNames(root *module.Module) blocks.Names {
	names := blocks.Names{}
	for _, block := range root.Blocks("resource") {
		if len(block.Labels) == 2 {
			names.Claim(block.Labels[0], block.Labels[1])
		}
	}
	for _, block := range root.Blocks("variable") {
		names.Claim("var", strings.Join(block.Labels, ""))
	}
	return names
}
