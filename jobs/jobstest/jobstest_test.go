package jobstest

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/jobs/internal/file"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// notConvergent has the kinds that need no table, other than those that run once.
var notConvergent = []string{
	"check", "cmd_check", "recheck", "facts", "file_list", "file_part", "info", "platform", "pkg_list", "pkg_search", "service_list", "wait_probe", // read-only
	"reboot",           // stepped
	"record", "backup", // operations on the host's record and backups, which are no resources
}

func TestEveryConvergentKindHasATable(t *testing.T) {
	files, err := filepath.Glob("../internal/*/*_test.go")
	if err != nil {
		t.Fatal(err)
	}
	call := regexp.MustCompile(`(?m)^\tjobstest\.Run\(t, "(\w+)"`)
	hasTable := map[string]bool{}
	for _, name := range files {
		source, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range call.FindAllSubmatch(source, -1) {
			hasTable[string(match[1])] = true
		}
	}
	for _, kind := range all.Kinds() {
		if !hasTable[kind.Name] && !kind.RunsOnce && !slices.Contains(notConvergent, kind.Name) {
			t.Errorf("the kind %s has no table; call jobstest.Run(t, %[1]q, ...) in a test beside it, or list it in notConvergent", kind.Name)
		}
	}
}

// faultyLink is the link kind, with the fault that the link is named after.
var faultyLink = jobs.Custom(func(ctx context.Context, job jobs.Job, action schemas.Action, spec kinds.Link) (jobs.Report, error) {
	fault, isUndo := path.Base(spec.Key()), spec.Ensure == schemas.Absent
	switch {
	case fault == "lies" && action == schemas.Converge:
		return jobs.Report{Changed: true}, nil
	case fault == "stays" && isUndo:
		return jobs.Report{}, nil
	case fault == "blind" && action == schemas.Observe:
		spec.AsFound = true
	}
	report, err := file.Link.Do(ctx, job, action, spec)
	if err != nil {
		return report, err
	}
	script := ""
	switch {
	case fault == "nosy" && action == schemas.Observe, fault == "litters" && report.Changed:
		script = "touch %s.extra"
	case fault == "rewrites" && action == schemas.Converge:
		script = "ln -s right /srv/new; mv /srv/new %s"
	case fault == "restless" && action == schemas.Converge:
		report.Changed = true
	}
	if script != "" {
		_, err = job.Change(ctx, jobs.Script(script, spec.Key()))
	}
	return report, err
})

func TestTheSuiteFindsFaults(t *testing.T) {
	r := rig.Start(t, lab.Options{}, faultyLink)
	for _, c := range []struct {
		name string
		edit func(*Case)
		want string
	}{
		{name: "sound"},
		{name: "nosy", want: `at first: an observe wrote ["/srv/nosy.extra"]`},
		{name: "lies", want: `at first: after a converge the probe prints "", want "right"`},
		{name: "restless", want: "once converged: a converge ended as changed"},
		{name: "rewrites", want: `once converged: a converge with nothing to do wrote ["/srv/rewrites"]`},
		{name: "blind", want: `an observe found the drift [], want ["target"]`},
		{name: "stays", want: `in the undo: the probe prints "right", want ""`},
		{name: "litters", want: `in the undo: ["/srv/litters.extra"] are not as they began`},
		{name: "idle-probe", edit: func(c *Case) { c.Probe = "echo right" }, want: "setting up: the probe already prints"},
		{name: "idle-damage", edit: func(c *Case) { c.Damage[0].Script = "true" }, want: `after the damage "true": the probe already prints`},
		{name: "idle-leaves", edit: func(c *Case) { c.Leaves = []string{"/srv"} }, want: "/srv is as it began"},
	} {
		t.Run(c.name, func(t *testing.T) {
			link := linkCase(c.name)
			if c.edit != nil {
				c.edit(&link)
			}
			err := runCase(r.For(t), link)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func linkCase(name string) Case {
	at := "/srv/" + name
	return Case{
		Name: name, Spec: kinds.Link{Path: field.FilePath(at), Target: "right"}, Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "readlink " + at, Want: "right",
		Damage: []Damage{{Script: "ln -sfn wrong " + at, Drift: []schemas.Drift{"target"}}},
	}
}

func TestATableMustTestItsKind(t *testing.T) {
	undamaged, homeless := linkCase("a"), linkCase("b")
	undamaged.Damage = nil
	homeless.Needs = Systemd | OpenRC
	for want, err := range map[string]error{
		"has no case": checkTable("link", nil),
		"not file":    checkTable("file", []Case{linkCase("c")}),
		"no damage":   checkTable("link", []Case{undamaged}),
		"no host":     checkTable("link", []Case{homeless}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
