package planned

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
)

var (
	destroyOld = Resource{ID: "old"}
	staying    = Resource{ID: "stays", Intent: schemas.Stays, Kind: "file", Members: []string{"web1"}, Things: Things{Declares: []string{"/etc/private"}}}
	leaving    = Resource{ID: "old", Intent: schemas.Leaves}
)

func plan(dir, run string, resources ...Resource) {
	l := NewLog(dir, run)
	for _, r := range resources {
		l.Add(r)
	}
	l.Save()
}

func TestAnApplyLearnsWhatAllAliasesPlanned(t *testing.T) {
	dir := t.TempDir()
	plan(dir, "A", leaving)
	plan(dir, "A", staying, Resource{Kind: "dir", Members: []string{"web2"}, Things: Things{Declares: []string{"/srv"}}})

	view := NewLog(dir, "A").Applying("", destroyOld)
	if got := view.Peers(Things{}, nil); !maps.Equal(got, map[string]schemas.Intent{"old": schemas.Leaves, "stays": schemas.Stays}) {
		t.Errorf("the peers are %v", got)
	}
	if demand := view.Demand("/etc/private", "old", false); !demand.On("web1") || demand.On("web2") {
		t.Error("a file is not wanted on just its resource's host")
	}
	if !view.Demand("/srv", "old", true).On("web2") || view.Demand("/srv", "old", false).On("web2") {
		t.Error("a create does not count just where it is asked for")
	}
	files, _ := filepath.Glob(dir + "/*.json")
	for _, file := range files {
		if content, err := os.ReadFile(file); err != nil || bytes.Contains(content, []byte("private")) {
			t.Errorf("%s names a thing: %s, %v", file, content, err)
		}
	}
}

func TestASavedPlanIsAppliedOnce(t *testing.T) {
	dir := t.TempDir()
	plan(dir, "A", leaving)
	plan(dir, "B", staying)
	if NewLog(dir, "C").Applying("B", destroyOld) != nil {
		t.Error("the plan of another run was taken")
	}
	if NewLog(dir, "C").Applying("A", destroyOld) == nil {
		t.Error("the saved plan was not found behind a later one")
	}
	if NewLog(dir, "D").Applying("A", destroyOld) != nil {
		t.Error("a plan was taken after it had been applied")
	}
}

func TestOnlyTheLastPassOfADestroyCounts(t *testing.T) {
	dir := t.TempDir()
	plan(dir, "A", staying, Resource{ID: "old", Intent: schemas.Stays})
	plan(dir, "A", leaving, Resource{ID: "stays", Intent: schemas.Leaves})
	if view := NewLog(dir, "A").Applying("", destroyOld); view == nil || view.Demand("/etc/private", "old", true).On("web1") {
		t.Error("the first pass has counted, or none")
	}
}

// Otherwise the first pass of a destroy would count, whose creates spare all that is to go.
func TestAPlanWithALostPartIsNotUsed(t *testing.T) {
	dir := t.TempDir()
	plan(dir, "A", Resource{ID: "old", Intent: schemas.Replaced})
	killed := NewLog(dir, "A")
	killed.Add(leaving)
	if NewLog(dir, "A").Applying("", destroyOld) == nil {
		t.Error("a process that still runs, as an alias does in the apply, has made the plan void")
	}
	ended := exec.Command("true")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	name := strings.Replace(killed.marker, fmt.Sprint(".", os.Getpid(), openSuffix), fmt.Sprint(".", ended.Process.Pid, openSuffix), 1)
	if err := os.Rename(killed.marker, name); err != nil {
		t.Fatal(err)
	}
	if NewLog(dir, "A").Applying("", destroyOld) != nil {
		t.Error("the plan was used without its last part")
	}
}

// Resources that a targeted plan leaves out must not seem lost.
func TestATargetedPlanNamesNoPeers(t *testing.T) {
	t.Setenv("TF_CLI_ARGS_plan", "-target=system_file.a")
	dir := t.TempDir()
	plan(dir, "A", leaving)
	if view := NewLog(dir, "A").Applying("", destroyOld); view == nil || view.Peers(Things{}, nil) != nil {
		t.Errorf("got %+v", view)
	}
}

func TestOldPlansGo(t *testing.T) {
	dir := t.TempDir()
	for n := range 3 * keptPlans {
		plan(dir, fmt.Sprint("R", n), leaving)
	}
	if files, _ := os.ReadDir(dir); len(files) != keptPlans {
		t.Errorf("%d files are kept", len(files))
	}
}

func FuzzPart(f *testing.F) {
	f.Add([]byte(`{"version":1,"run":"A","resources":[{"id":"old","intent":"leaves","members":"x","dropped":"y"}]}`))
	f.Add([]byte(`{"version":1,"resources":[null]}`))
	f.Add([]byte(`{"version":2,"resources":[{"id":"old","intent":"leaves"}]}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		file := filepath.Join(dir, "A-1.json")
		if err := os.WriteFile(file, content, 0o600); err != nil {
			t.Fatal(err)
		}
		parts := readParts([]string{file})
		if len(parts) == 0 {
			return
		}
		view := newPlan(parts).viewOf(destroyOld)
		view.Droppers("web1")
		if peers := view.Peers(Things{Concerns: []string{"/a"}}, []string{"web1"}); len(peers) > len(parts[0].Resources) || parts[0].Version != fileVersion {
			t.Fatalf("%s has the peers %v", content, peers)
		}
	})
}
