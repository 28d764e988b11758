package batch_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const jobs = 20

// together submits specs as resources, which all wait for one lock until each is in line.
func together(r rig.Rig, lock string, specs ...schemas.Spec) (results []rig.Result) {
	var requests []rig.Request
	for n, spec := range specs {
		request := r.Request(schemas.Converge, spec)
		request.Resource = &schemas.Resource{ResourceName: schemas.ResourceName{ID: fmt.Sprint("r", n, spec.Key()), Project: "p", Kind: spec.Kind(), Key: spec.Key()}}
		requests = append(requests, request)
	}
	r.Observe(kinds.File{Path: "/srv/connected"})
	r.Prints("mkdir -p "+lock+"/job-HELD", "")
	release := time.AfterFunc(time.Second, func() { _, _ = r.Host.Run("rm -r " + lock) })
	defer release.Stop()
	return r.DoAll(requests...)
}

// logCalls makes a program note its arguments in /tmp/calls, and first run a script.
func logCalls(r rig.Rig, program, script string) {
	wrapper := fmt.Sprintf("#!/bin/sh\necho \"$*\" >>/tmp/calls\n%s\nexec /usr/bin/%s \"$@\"\n", script, program)
	r.Must(r.Host.WriteFile("/usr/local/bin/"+program, []byte(wrapper), 0o755))
}

// expectFewWrites allows for a machine so busy that a batch grows too old to take all.
func expectFewWrites(r rig.Rig, word string) {
	calls, err := r.Host.ReadFile("/tmp/calls")
	r.Must(err)
	if writes := strings.Count(string(calls), word); writes == 0 || writes > jobs/4 {
		r.T.Errorf("%d jobs made %d writes:\n%s", jobs, writes, calls)
	}
}

func count(results []rig.Result, status schemas.Status) int {
	return len(slices.DeleteFunc(slices.Clone(results), func(result rig.Result) bool { return result.Status != status }))
}

func expectOutcomes(r rig.Rig, results []rig.Result, changed, unchanged, failed int) {
	r.T.Helper()
	if count(results, schemas.Changed) != changed || count(results, schemas.Unchanged) != unchanged || count(results, schemas.Failed) != failed {
		for _, result := range results {
			r.T.Log(result.Status, result.Failure)
		}
		r.T.Fatalf("want %d changed, %d unchanged and %d failed", changed, unchanged, failed)
	}
}

func lines() (specs []schemas.Spec) {
	for n := range jobs {
		specs = append(specs, kinds.Line{Path: "/srv/conf", Line: kinds.LineText(fmt.Sprint("line ", n))})
	}
	return specs
}

func TestLinesOfOneFileShareAWrite(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints("echo first >/srv/conf; chmod 640 /srv/conf", "")
	logCalls(r, "cp", "")
	specs := append(lines(), lines()[0], kinds.Block{Path: "/srv/conf", Name: "b", Content: new(kinds.BlockContent("text\n"))})
	expectOutcomes(r, together(r, "/srv/.conf.tfsystem-lock", specs...), jobs+1, 1, 0)
	expectFewWrites(r, "--preserve=all")
	r.Prints("sort -u /srv/conf | wc -l; wc -l </srv/conf; stat -c %a /srv/conf; ls -A /srv", "24\n24\n640\nconf\n")
}

func TestARefusedLineTakesNoOtherWithIt(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints("echo first >/srv/conf", "")
		refused := kinds.Line{Path: "/srv/conf", Line: "bad", ValidateWith: "! grep bad %s"}
		results := together(r, "/srv/.conf.tfsystem-lock", slices.Insert(lines(), jobs/2, schemas.Spec(refused))...)
		expectOutcomes(r, results, jobs, 0, 1)
		r.ExpectFailure(results[slices.IndexFunc(results, func(result rig.Result) bool { return result.Failure != nil })], schemas.CodeRejected)
		r.Prints("grep -c '^line' /srv/conf; grep -v '^line' /srv/conf; ls -A /srv", "20\nfirst\nconf\n")
	})
}

func TestNoLineSucceedsWhenTheWriteFails(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints("echo first >/srv/conf", "")
	logCalls(r, "cp", "echo 'No space left on device' >&2; exit 1")
	expectOutcomes(r, together(r, "/srv/.conf.tfsystem-lock", append(lines(), lines()[0])...), 0, 0, jobs+1)
	r.Prints("cat /srv/conf; ls -A /srv", "first\nconf\n")
}

func entries() (specs []schemas.Spec) {
	for n := range jobs {
		specs = append(specs, kinds.Cron{Name: kinds.CronName(fmt.Sprint("job", n)), Schedule: "@daily", Command: "true"})
	}
	return specs
}

func TestCronEntriesShareAWrite(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	logCalls(r, "crontab", "")
	expectOutcomes(r, together(r, "/tmp/.crontab.tfsystem-lock", entries()...), jobs, 0, 0)
	expectFewWrites(r, "-\n")
	r.Prints("crontab -l | grep -c @daily", "20\n")
}

func TestARefusedCronEntryTakesNoOtherWithIt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	logCalls(r, "crontab", `[ "$1" != - ] || { cat >/tmp/new; ! grep -q refused /tmp/new || exit 1; exec </tmp/new; }`)
	refused := kinds.Cron{Name: "refused", Schedule: "@daily", Command: "true"}
	expectOutcomes(r, together(r, "/tmp/.crontab.tfsystem-lock", slices.Insert(entries(), 0, schemas.Spec(refused))...), jobs, 0, 1)
	r.Prints("crontab -l | grep -c @daily; ! crontab -l | grep refused", "20\n")
}

func TestAJobThatTimesOutInLineNamesTheLock(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints("echo first >/srv/conf", "")
	slow := r.Request(schemas.Converge, kinds.Block{Path: "/srv/conf", Name: "b", ValidateWith: "touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.1; done; : %s", Content: new(kinds.BlockContent("text\n"))})
	held := make(chan rig.Result)
	go func() { held <- r.Do(slow) }()
	r.AwaitFile("/tmp/held")

	hasty := r.Request(schemas.Converge, lines()[0])
	hasty.Timeout = 300 * time.Millisecond
	result := r.Do(hasty)
	r.Prints("touch /tmp/go", "")
	r.ExpectStatus(<-held, schemas.Changed)
	if r.ExpectFailure(result, schemas.CodeTimeout); !strings.Contains(result.Failure.Message, "/srv/.conf.tfsystem-lock") {
		t.Errorf("the error does not name the lock: %s", result.Failure.Message)
	}
	r.ExpectStatus(r.Converge(lines()[0]), schemas.Changed)
}

func TestPackagesShareATransactionAndAnUnknownOneFailsAlone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	var offered []packages.Package
	var specs []schemas.Spec
	for n := range 8 {
		name := fmt.Sprint("tool", n)
		offered, specs = append(offered, packages.Package{Name: name, Version: "1.0"}), append(specs, kinds.Pkg{Names: []string{name}})
	}
	r.Must(packages.Publish(r.Host, packages.Deb, offered...))
	lock := path.Join(path.Dir(kinds.PkgLock), "."+path.Base(kinds.PkgLock)+schemas.LockSuffix)

	expectOutcomes(r, together(r, lock, specs[:6]...), 6, 0, 0)
	r.Prints(`[ $(grep -c '^Install: .*tool' /var/log/apt/history.log) -le 2 ] || cat /var/log/apt/history.log`, "")
	expectOutcomes(r, together(r, lock, specs[6], kinds.Pkg{Names: []string{"unknown"}}, specs[7]), 2, 0, 1)
	r.Prints("dpkg -l | grep -c '^ii  tool'", "8\n")
}
