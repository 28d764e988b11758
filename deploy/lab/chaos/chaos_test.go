package main

import (
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

func TestShortForm(t *testing.T) {
	labtest.RequireRoot(t)
	_, err := exec.LookPath("terraform")
	labtest.Require(t, err == nil, "needs terraform")
	if err := run(t.Context(), t.Output(), options{seed: 1, short: true, engine: "terraform"}); err != nil {
		t.Error(err)
	}
}

func TestPatchesApply(t *testing.T) {
	for name, patches := range safeguards {
		if _, err := writeOverlay(t.Context(), t.TempDir(), patches); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := writeOverlay(t.Context(), t.TempDir(), []patch{{hostLibrary, "no such text", ""}}); err == nil {
		t.Error("a patch that matches nothing was taken")
	}
}

func TestJudgesFindEachBreach(t *testing.T) {
	h := &host{names: [2]string{"web"}}
	const ran = "start a 8\nend a 8\n"
	told := func(exitCode int) account {
		return account{commands: []string{"a"}, reports: map[report]bool{{h, "a 8\n", "error 8\n", exitCode}: true}}
	}
	changed := func(v *verdict, content string, op fsnotify.Op, newest int) {
		file := filepath.Join(t.TempDir(), "file")
		if os.WriteFile(file, []byte(content), 0o600) != nil || os.Chmod(file, fileMode) != nil {
			t.Fatal("cannot write", file)
		}
		v.judgeChange("file", fsnotify.Event{Name: file, Op: op}, newest)
	}
	killed := kill{7, time.Now()}
	claim := schemas.Event{Type: schemas.Claimed, Job: "j", Worker: "machine/7/a"}
	outcome := func(after time.Duration, failure *schemas.Failure) schemas.Event {
		return schemas.Event{Type: schemas.Finished, Job: "j", Worker: "machine/8/b", Time: killed.at.Add(after), Outcome: &schemas.Outcome{Failure: failure}}
	}
	logged := func(v *verdict, events ...schemas.Event) { v.judgeTakeover(v.judgeEvents(events), killed, nil) }

	for name, c := range map[string]struct {
		judge func(*verdict)
		want  []promise
	}{
		"all is well": {func(v *verdict) {
			v.judgeCommands(h, ran, told(1))
			v.judgeLines(h, "a\nb\n", account{lines: []string{"b"}})
			changed(v, contentOf("file", 2), fsnotify.Create, 2)
			logged(v, claim, outcome(takeoverLimit, nil))
		}, nil},
		"started twice":    {func(v *verdict) { v.judgeCommands(h, "start a 7\n"+ran, told(1)) }, []promise{noCommandTwice}},
		"other exit code":  {func(v *verdict) { v.judgeCommands(h, ran, told(0)) }, []promise{trueReports}},
		"never ended":      {func(v *verdict) { v.judgeCommands(h, "start a 8\n", told(1)) }, []promise{trueReports, noJobLost}},
		"line missing":     {func(v *verdict) { v.judgeLines(h, "a\n", account{lines: []string{"b"}}) }, []promise{noLineLost}},
		"half a file":      {func(v *verdict) { changed(v, contentOf("file", 2)[:100], fsnotify.Create, 1) }, []promise{noTornFile}},
		"written in place": {func(v *verdict) { changed(v, contentOf("file", 2), fsnotify.Write, 1) }, []promise{noTornFile}},
		"older round":      {func(v *verdict) { changed(v, contentOf("file", 2), fsnotify.Create, 3) }, []promise{noStaleOverwrite}},
		"claimed twice":    {func(v *verdict) { logged(v, claim, claim) }, []promise{noCommandTwice}},
		"two outcomes":     {func(v *verdict) { logged(v, outcome(0, nil), outcome(0, nil)) }, []promise{noJobLost}},
		"slow takeover":    {func(v *verdict) { logged(v, claim, outcome(takeoverLimit+1, nil)) }, []promise{promptTakeover}},
		"slow though crowded": {func(v *verdict) {
			v.judgeTakeover(v.judgeEvents([]schemas.Event{claim, outcome(takeoverLimit+1, nil)}), killed, []string{claim.Host})
		}, []promise{promptTakeover}},
		"conflict": {func(v *verdict) { logged(v, outcome(0, schemas.Failf(schemas.CodeConflict, "no"))) }, []promise{noNeedlessFailure}},
	} {
		var v verdict
		if c.judge(&v); !slices.Equal(slices.Sorted(maps.Keys(v.breaches)), c.want) {
			t.Errorf("%s: got %q, want breaches of %q", name, v.breaches, c.want)
		}
		if err := v.announce(io.Discard); err == nil || !strings.Contains(err.Error(), string(withinMaxSessions)) {
			t.Errorf("%s: a promise that was never checked gave %v", name, err)
		}
	}
}
