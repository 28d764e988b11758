package takeover

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// recover adds an import for each resource of the plan that the history shows was applied, and
// blocks for all else that it says is live. The plan is nil if there is no configuration.
func (w *writer) recover(ctx context.Context, h *History, plan *tfjson.Plan) {
	configured := w.importApplied(h, plan)
	var things []Thing
	var steps []state.Step
	for _, host := range lists.Keys(h.held) {
		if members, err := w.provider.Members([]string{host}); err == nil && len(members) == 0 {
			continue // The inventory says that it is gone.
		}
		rest := h.held[host]
		rest.Things = slices.DeleteFunc(slices.Clone(rest.Things), func(t *state.Thing) bool { return configured[placesOf(host, t.Kind, t.Key)[0]] })
		for _, step := range rest.Steps() {
			if step.Verb != schemas.Sets || step.Repeat {
				continue
			}
			for _, t := range w.thingsOf(host, step) {
				things = append(things, t)
				steps = append(steps, step)
			}
		}
	}
	errs := make([]error, len(things))
	inParallel(len(things), func(i int) {
		if part, has := things[i].kind().PrivateKey(); has {
			errs[i] = w.completeKey(ctx, h, &things[i], steps[i], part.Name)
		}
	})
	var readable []Thing
	for i, t := range things {
		if errs[i] != nil {
			w.leaveOut(t, errs[i])
		} else {
			readable = append(readable, t)
		}
	}
	w.add(ctx, readable, w.leaveOut)
}

// completeKey adds to a key, which is a file's path, the attribute that is content of that file.
func (w *writer) completeKey(ctx context.Context, h *History, t *Thing, step state.Step, attribute string) error {
	content, err := h.askHost(ctx, w, *t, step, attribute)
	if err != nil {
		return err
	}
	if t.private, err = w.isPrivate(ctx, *t, t.Key); err != nil {
		return err
	}
	if t.private && !w.ShowPrivate {
		return errPrivate
	}
	t.Key += ":" + content
	return nil
}

// leaveOut deals with a thing that cannot be read. One that has gone, or is private, is no error.
func (w *writer) leaveOut(t Thing, err error) {
	if schemas.HasCode(err, schemas.CodeNotFound) || errors.Is(err, errPrivate) {
		w.note("%s is left out: %v", t, err)
	} else {
		w.fail(t, err)
	}
}

func (w *writer) thingsOf(host string, step state.Step) (things []Thing) {
	t := Thing{Host: host, Kind: step.Kind, Key: step.Key, Settings: map[string]cty.Value{}}
	kind, spec := t.kind(), shown(step.Spec)
	if kind == nil {
		w.note("%s is left out: this release has no such resource", t)
		return nil
	}
	if step.Erased() {
		w.note("%s is left out: it was erased from the history; tfsystem adopt reads it from the host", t)
		return nil
	}
	if step.Sudo() != w.provider.Recipient(host).Target.Sudo {
		t.Settings["sudo"] = cty.BoolVal(step.Sudo())
	}
	has := func(name string) bool { return step.Spec[name] != nil || slices.Contains(step.Missing, name) }
	t.managed, t.unread = managedBy(kind, step.Spec), kind.Resource.ImportKey == ""
	var lost []string
	for _, f := range kind.Attributes.With(field.Unrecoverable) {
		if others := f.Args(field.OneOf); others != nil && !slices.ContainsFunc(others, has) {
			w.note("%s is left out: only the machine that applied it had its %s", t, f.Name)
			return nil
		}
		if value, isShown := spec[f.Name]; isShown {
			t.remarks = append(t.remarks, "It also had "+f.Name+" = "+hcltext.Inline(value))
		} else if has(f.Name) {
			lost = append(lost, f.Name)
			t.unread = t.unread || f.Has(field.SameAs) // An import would read the same thing in its other form.
		}
	}
	if other := kind.Resource.RecoverAs; other != "" {
		t.Kind = other
		t.managed[t.fetched()] = true
		t.remarks = []string{"This was a system_" + kind.Name + ", whose " + strings.Join(lost, " and ") + " the history does not show."}
	} else if lost != nil {
		t.remarks = slices.Insert(t.remarks, 0, "It also had "+strings.Join(lost, " and ")+", which the history does not show.")
	}
	for _, f := range t.kind().Attributes {
		if value, isShown := spec[f.Name]; isShown && (f.Has(field.Setting) || t.unread && isWritten(f) && !f.Has(field.Unadopted)) {
			t.Settings[f.Name] = value
		}
	}
	for _, key := range importKeys(kind, step) {
		t.Key = key
		things = append(things, t)
	}
	return things
}

// importKeys are those of a step's things.
func importKeys(kind *provider.Kind, step state.Step) []string {
	encoded, _ := json.Marshal(step.Spec) // It has been decoded.
	spec, _ := kind.Decode(encoded)       // A digest that does not fit its field leaves that unset.
	if recoverer, has := spec.(catalog.Recoverer); has {
		return recoverer.ImportKeys(step.Key)
	}
	return []string{step.Key}
}

// managedBy names the fields that a spec has, in each of their forms.
func managedBy(kind *provider.Kind, spec schemas.Fields) map[string]bool {
	managed, forms := lists.Set(lists.Keys(spec)), field.Of(kind.Spec).With(field.SameAs)
	for _, f := range forms {
		first := f.Args(field.SameAs)[0]
		managed[first] = managed[first] || managed[f.Name]
	}
	for _, f := range forms {
		managed[f.Name] = managed[f.Args(field.SameAs)[0]]
	}
	return managed
}
