package main

import (
	"io/fs"
	"maps"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab/labtest"
)

func TestShortForm(t *testing.T) {
	labtest.RequireRoot(t)
	_, err := exec.LookPath("terraform")
	labtest.Require(t, err == nil, "needs terraform")
	if err := run(t.Context(), t.Output(), options{seed: 1, steps: 20, parallel: 1, engine: "terraform"}); err != nil {
		t.Error(err)
	}
}

func TestSeedDecidesTheScript(t *testing.T) {
	script := drawScript(7, episodeSteps)
	if !reflect.DeepEqual(script, drawScript(7, episodeSteps)) {
		t.Error("one seed gave two scripts")
	}
	if !reflect.DeepEqual(script[:10], drawScript(7, 10)[:10]) {
		t.Error("a shorter script begins differently")
	}
	if reflect.DeepEqual(script, drawScript(8, episodeSteps)) {
		t.Error("two seeds gave one script")
	}
}

// A long run must not fail because an edit is too rare.
func TestEveryEditIsCommon(t *testing.T) {
	const least = 10
	drawn := map[string]int{}
	for seed := range uint64(longForm / episodeSteps) {
		for _, s := range drawScript(seed, episodeSteps) {
			drawn[s.edit]++
		}
	}
	t.Log(drawn)
	for _, e := range edits {
		if name := e.value.name; drawn[name] < least {
			t.Errorf("%q is drawn %d times in %d steps, want %d or more", name, drawn[name], longForm, least)
		}
	}
}

func TestJudgeFindsEachBreach(t *testing.T) {
	const conf, data = siteDir + "/f0", siteDir + "/d0/data"
	everywhere := placement{hosts: allHosts}
	dir := resource{id: 1, kind: directory, thing: thing{name: siteDir + "/d0"}, placement: everywhere, deletesContents: true}
	declared := module{
		dir,
		{id: 2, kind: file, thing: thing{name: conf}, placement: everywhere},
		{id: 3, kind: service, thing: thing{name: "model-f0"}, placement: everywhere, watches: 2},
		{id: 4, kind: line, thing: thing{name: "replaced0"}, placement: everywhere},
		{id: 5, kind: user, thing: thing{name: "u0"}, placement: everywhere},
	}
	good := snapshot{
		dir.name:                       {mode: fs.ModeDir | 0o755},
		data:                           {content: "foreign\n"},
		conf:                           {content: "f0 = 0\n", modified: 5},
		stockConf:                      {content: "# stock\nreplaced0 = 0\n"},
		seenFile("model-f0"):           {content: "5\nf0 = 0\n"},
		runningDir + "/model-f0":       {mode: fs.ModeDir},
		wantsDir + "/model-f0.service": {mode: fs.ModeSymlink},
		"/etc/passwd":                  {content: "u0:x:3000:3000:u0 = 0:/home/u0:/bin/sh\n"},
	}
	set := func(name, content string) func(*judge) {
		return func(j *judge) { j.now[name] = entry{content: content} }
	}
	unset := func(name string) func(*judge) { return func(j *judge) { delete(j.now, name) } }
	emptied := func(after module) func(*judge) {
		return func(j *judge) {
			j.step.after = after
			maps.DeleteFunc(j.now, func(name string, _ entry) bool { return within(name, dir.name) })
		}
	}
	locked := func(killed bool, staged fs.FileMode) func(*judge) {
		return func(j *judge) {
			lock := siteDir + "/.f0.tfsystem-lock"
			j.now[lock], j.now[lock+"/job-A"] = entry{mode: fs.ModeDir}, entry{mode: staged}
			if killed {
				j.abandoned = j.now.emptyLocks()
			}
		}
	}
	dropped := declared.with(module{dir}, func(r *resource) { r.hosts = only(1) })

	for name, c := range map[string]struct {
		damage func(*judge)
		want   string
	}{
		"all is well":         {func(*judge) {}, ""},
		"recursive destroy":   {emptied(declared[1:]), ""},
		"dropped host":        {emptied(dropped), "foreign data is lost"},
		"missing file":        {unset(conf), "f0 is missing"},
		"other content":       {set(conf, "f0 = 1\n"), "f0 holds"},
		"stray file":          {set(siteDir+"/d1", ""), "d1 is left behind"},
		"lock after a kill":   {locked(true, fs.ModeDir), ""},
		"lock with a file":    {locked(true, 0), "lock is left behind"},
		"lock with no kill":   {locked(false, fs.ModeDir), "lock is left behind"},
		"drained":             {set(drainPrefix+"2", ""), "left drained"},
		"untriggered":         {set(seenFile("model-f0"), "4\nf0 = 0\n"), "left untriggered"},
		"stock line lost":     {set(stockConf, "replaced0 = 0\n"), "has the lines"},
		"key not revoked":     {set(keysFile("u0"), publicKey("common")), "has the lines"},
		"missing user":        {set("/etc/passwd", ""), "user u0 is missing"},
		"home withheld":       {set(home("u0"), ""), "has not got its home back"},
		"home left open":      {set(home("u1"), ""), "open to the next user"},
		"stopped service":     {unset(runningDir + "/model-f0"), "running is false"},
		"needless command":    {set(runsFile("lasting"), "ran\n"), "ran 1 times, want 0"},
		"change in a rename":  {func(j *judge) { j.step.quiet, j.now["/etc/group"] = true, entry{inode: 1} }, "nothing should change"},
		"record after an end": {func(j *judge) { j.judgeDisk(snapshot{recordDir: {mode: fs.ModeDir}}) }, "not as it began: " + recordDir},
	} {
		j := &judge{
			step:    step{before: declared, after: declared},
			initial: snapshot{stockConf: {content: "# stock\nreplaced0 = stock\n"}}, was: good, now: maps.Clone(good),
			foreign: &foreignData{writes: []write{{kind: newFile, path: data, line: "foreign"}}, found: []string{data}},
			tally:   &tally{},
		}
		c.damage(j)
		j.judgeStep()
		found := slices.ContainsFunc(j.breaches, func(breach string) bool { return strings.Contains(breach, c.want) })
		if found != (c.want != "") {
			t.Errorf("%s: got %q, want %q", name, j.breaches, c.want)
		}
	}
}
