package takeover

import (
	"context"
	"errors"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
)

var (
	// carried are the fields of a spec that are attributes too, and that no host can tell.
	// purge is not among them: without its source it would empty the directory.
	carried = []string{
		"validate", "parents", "recursive", "create", "exclusive", "exclusive_groups", "exclusive_members",
		"create_home", "remove_home", "system", "version_constraint", "matches",
	}
	// unread are the attributes of a thing that is taken over unseen.
	unread = []string{"path", "mode", "owner", "uid", "group", "gid", "remote_source", "strip_components"}
	// interchangeable are sets of names for the same property.
	interchangeable = [][]string{{"owner", "uid"}, {"group", "gid"}, {"content", "content_base64", "sha256"}}
	// lost are the fields that the log keeps from its readers, and that no host has either.
	lost = []string{"match", "after", "before", "index_url", "password_hash_wo", "content_wo", "source"}
)

// Recover adds an import for each resource of the plan that the history shows was applied, and
// blocks for all else that it says is live. The plan is nil if there is no configuration.
func (w *Writer) Recover(ctx context.Context, h *History, plan *tfjson.Plan) {
	configured := w.importApplied(h, plan)
	var things []Thing
	var steps []state.Step
	for _, host := range h.Hosts {
		if members, err := w.Provider.Members([]string{host}); err == nil && len(members) == 0 {
			continue // The inventory says that it is gone.
		}
		for _, step := range configured.leave(host, h.held[host]).Steps() {
			if step.Verb != schemas.Sets || step.Repeat {
				continue
			}
			for _, t := range w.thingsOf(host, step) {
				things, steps = append(things, t), append(steps, step)
			}
		}
	}
	errs := make([]error, len(things))
	inParallel(len(things), func(i int) {
		if things[i].Kind == "file_line" {
			errs[i] = w.nameLine(ctx, h, &things[i], steps[i])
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

// nameLine completes the key of a line.
func (w *Writer) nameLine(ctx context.Context, h *History, t *Thing, step state.Step) error {
	line, err := h.lineOf(ctx, w, *t, step)
	if err != nil {
		return err
	}
	if t.privateKey, err = w.isPrivate(ctx, *t, t.Key); err != nil {
		return err
	}
	if t.privateKey && !w.ShowPrivate {
		return errPrivate
	}
	t.Key += ":" + line
	return nil
}

// leaveOut deals with a thing that cannot be read. One that has gone, or is private, is no error.
func (w *Writer) leaveOut(t Thing, err error) {
	if failure, _ := errors.AsType[*schemas.Failure](err); failure != nil && failure.Code == schemas.CodeNotFound || errors.Is(err, errPrivate) {
		w.note("%s is left out: %v", t, err)
	} else {
		w.fail(t, err)
	}
}

func (w *Writer) thingsOf(host string, step state.Step) []Thing {
	spec := shown(step.Spec)
	t := Thing{Host: host, Kind: step.Kind, Key: step.Key, Settings: map[string]cty.Value{}, managed: managedBy(step.Spec)}
	if step.Sudo() != w.Provider.Recipient(host).Target.Sudo {
		t.Settings["sudo"] = cty.BoolVal(step.Sudo())
	}
	if gone := slices.DeleteFunc(slices.Clone(lost), func(name string) bool {
		return step.Spec[name] == nil && !slices.Contains(step.Missing, name) || name == "source" && t.Kind == "file"
	}); len(gone) > 0 {
		t.remarks = []string{"It also had " + strings.Join(gone, " and ") + ", which the history does not show."}
	}
	copied := carried
	switch {
	case t.Kind == "archive" && step.Spec["remote_source"] == nil:
		w.note("%s is left out: only the machine that applied it had its source", t)
		return nil
	case t.Kind == "archive" || slices.Contains(step.Missing, "content_wo"):
		t.unread, copied = true, slices.Concat(carried, unread)
	case t.Kind == "download":
		t.Kind, t.managed["content"] = "file", true
		t.remarks = []string{"This was a system_download, whose url the history does not show."}
	case t.Kind == "pkg" && step.Spec["manager"] != nil:
		t.Key = textOf(spec, "manager") + ":" + t.Key
	case t.Kind == "python_pkg" && step.Spec["find_links"] != nil:
		remark := "It also had find_links"
		if links, isShown := spec["find_links"]; isShown {
			remark += " = " + hcltext.Inline(links)
		}
		t.remarks = append(t.remarks, remark)
	case t.Kind == "authorized_keys":
		copied = append(slices.Clone(carried), "path")
	}
	for _, name := range copied {
		if value, has := spec[name]; has && provider.Kinds()[t.Kind].Attributes[name].Configurable {
			t.Settings[name] = value
		}
	}
	if t.Kind != "python_pkg" {
		return []Thing{t}
	}
	var packages []Thing
	for _, name := range spec["names"].AsValueSlice() { // Each keeps its extras, which may hold commas.
		t.Key = strings.TrimPrefix(textOf(spec, "virtualenv")+":"+name.AsString(), ":")
		packages = append(packages, t)
	}
	return packages
}

func managedBy(spec schemas.Fields) map[string]bool {
	managed := map[string]bool{}
	for name := range spec {
		managed[name] = true
	}
	for _, names := range interchangeable {
		if slices.ContainsFunc(names, func(name string) bool { return spec[name] != nil }) {
			for _, name := range names {
				managed[name] = true
			}
		}
	}
	return managed
}
