package main

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// A judge compares one host, after a step's apply, with the rules.
type judge struct {
	step step
	host int
	// initial is the host when the episode began, was before the step's apply, and now after it.
	initial, was, now snapshot
	foreign           *foreignData
	abandoned, stale  []string
	tally             *tally

	declared module
	breaches []string
}

func (j *judge) breach(format string, args ...any) {
	j.breaches = append(j.breaches, hostName(j.host)+": "+fmt.Sprintf(format, args...))
}

func (j *judge) judgeStep() {
	j.declared = j.step.declared().on(j.host)
	j.judgeForeign()
	j.judgeFiles()
	j.judgeLeftovers()
	j.judgeLines()
	j.judgeUsers()
	j.judgeServices()
	j.judgeTriggers()
	j.judgeCommands()
	if j.step.quiet {
		j.judgeUnchanged()
	}
}

// judgeForeign also forgets the data that the step asked to delete.
func (j *judge) judgeForeign() {
	deleted := func(name string) bool {
		return slices.ContainsFunc(j.step.mayEmpty(j.host), func(dir string) bool { return within(name, dir) })
	}
	j.foreign.writes = slices.DeleteFunc(j.foreign.writes, func(w write) bool {
		holds := func(name string) bool { return slices.Contains(j.now.lines(name), w.line) }
		switch {
		case holds(w.path):
		case w.kind == overManaged && slices.ContainsFunc(j.now.beneath(backupDir), holds):
			if slices.Contains(j.was.lines(w.path), w.line) {
				j.tally.add(backedUp)
			}
		case deleted(w.path):
			j.tally.add(deletedAsked)
			return true
		default:
			j.breach("foreign data is lost: %q of %s", w.line, w.path)
		}
		return false
	})
	j.foreign.found = slices.DeleteFunc(j.foreign.found, func(name string) bool {
		if deleted(name) { // It may have been made anew.
			j.foreign.doubtful = append(j.foreign.doubtful, name)
		} else if !j.now.has(name) {
			j.breach("%s is gone, though it was found or edited", name)
		}
		return deleted(name)
	})
	j.foreign.doubtful = slices.DeleteFunc(j.foreign.doubtful, func(name string) bool { return !j.now.has(name) })
}

func (j *judge) judgeFiles() {
	for _, r := range j.declared {
		files := r.files()
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if !j.now.has(name) {
				j.breach("%s is missing, which %v declares", name, r)
			} else if got := j.now[name].content; got != files[name] {
				j.breach("%s holds %q, but %v declares %q", name, got, r, files[name])
			}
		}
		switch got := j.now[r.name]; {
		case r.kind == directory && (!got.mode.IsDir() || got.mode.Perm() != r.dirMode()):
			j.breach("%v is missing or has the wrong mode: %v", r, got.mode)
		case r.kind == file && r.owner != "" && int(got.uid) != uid(r.owner):
			j.breach("%v belongs to uid %d", r, got.uid)
		}
	}
}

// judgeLeftovers wants a reason for each path: something declared or foreign, at it or beneath it.
func (j *judge) judgeLeftovers() {
	reasons := slices.Concat([]string{stockConf}, j.foreign.found, j.foreign.doubtful)
	for _, r := range j.declared {
		reasons = slices.AppendSeq(append(reasons, r.path()), maps.Keys(r.files()))
	}
	locks := slices.Concat(j.abandoned, j.stale)
	for _, name := range append(j.now.beneath(siteDir), j.now.beneath(packageDir)...) {
		if !slices.ContainsFunc(reasons, func(reason string) bool { return within(reason, name) }) && !slices.Contains(locks, name) {
			j.breach("%s is left behind", name)
		}
	}
	for _, name := range j.now.beneath(traceDir) {
		if strings.HasPrefix(name, drainPrefix) {
			j.breach("left drained: %s", name)
		}
	}
}

// judgeLines wants in each shared file just the declared lines, the foreign ones, and those of stock that none replaces.
func (j *judge) judgeLines() {
	names := []string{stockConf, madeConf, keysFile(stockUser)}
	for _, user := range userNames {
		names = append(names, keysFile(user))
	}
	for _, name := range names {
		want := slices.DeleteFunc(j.initial.lines(name), func(stock string) bool {
			setting, _, _ := strings.Cut(stock, " =")
			return len(j.declared.named(setting)) > 0
		})
		for _, r := range j.declared.where(func(r resource) bool { return r.path() == name }) {
			want = append(want, r.lines()...)
		}
		for _, w := range j.foreign.writes {
			if w.path == name {
				want = append(want, w.line)
			}
		}
		slices.Sort(want)
		want = slices.Compact(want)
		if got := slices.Sorted(slices.Values(j.now.lines(name))); !slices.Equal(got, want) {
			j.breach("%s has the lines %q, want %q", name, got, want)
		} else if len(want) == 0 && j.now.has(name) {
			j.breach("%s is left behind, empty", name)
		}
	}
}

func (j *judge) judgeUsers() {
	accounts := j.now.lines("/etc/passwd")
	for _, name := range userNames {
		declaring := j.declared.named(name)
		wanted := len(declaring) > 0 || slices.ContainsFunc(j.declared, func(r resource) bool { return r.owner == name })
		switch i := slices.IndexFunc(accounts, func(account string) bool { return strings.HasPrefix(account, name+":") }); {
		case wanted && i < 0:
			j.breach("user %s is missing", name)
		case !wanted && i >= 0:
			j.breach("user %s is left behind", name)
		case len(declaring) > 0 && !strings.Contains(accounts[i], ":"+declaring[0].text()+":"):
			j.breach("user %s has the wrong comment: %s", name, accounts[i])
		}
		switch dir, has := j.now[home(name)]; {
		case has && wanted && int(dir.uid) != uid(name):
			j.breach("user %s has not got its home back: %v", name, dir)
		case has && !wanted && (dir.uid != 0 || dir.mode.Perm() != 0o700):
			j.breach("the home of %s is open to the next user: %v", name, dir)
		}
	}
}

func (j *judge) judgeServices() {
	for _, watched := range watchedNames {
		name := triggeredName(service, watched)
		declaring := j.declared.named(name)
		if got, want := j.now.has(path.Join(runningDir, name)), len(declaring) > 0; got != want {
			j.breach("service %s: running is %t, want %t", name, got, want)
		}
		if got, want := j.now.has(path.Join(wantsDir, name+".service")), slices.ContainsFunc(declaring, resource.enabled); got != want {
			j.breach("service %s: enabled is %t, want %t", name, got, want)
		}
	}
}

func (j *judge) judgeTriggers() {
	for _, r := range j.declared.ofKind(watcher, service) {
		watched, _ := j.declared.byID(r.watches)
		current := j.now[watched.name]
		if got, want := j.now[seenFile(r.name)].content, fmt.Sprintf("%d\n%s", current.modified, current.content); got != want {
			j.breach("left untriggered: %v last saw %q, and the file is %q", r, got, want)
		}
	}
}

// judgeCommands lets a fault cost each due command one more run: it may strike between the last write and the exit.
func (j *judge) judgeCommands() {
	for _, name := range commandNames {
		due := len(j.step.after.on(j.host).named(name).where(func(r resource) bool {
			old, had := j.step.before.on(j.host).byID(r.id)
			return !had || old.version != r.version || old.generation != r.generation
		}))
		least, most := due, due
		if j.step.fault.kind != "" {
			most = 2 * due
			if j.step.replace != "" { // The applies after a fault go without -replace.
				least = 0
			}
		}
		if ran := len(j.now.lines(runsFile(name))) - len(j.was.lines(runsFile(name))); ran < least || ran > most {
			j.breach("command %s ran %d times, want %d", name, ran, due)
		}
	}
}

func (j *judge) judgeUnchanged() {
	for _, name := range differences(j.was, j.now, func(a, b entry) bool { return a == b }) {
		if !within(name, recordDir) {
			j.breach("nothing should change, but %s went from %v to %v", name, j.was[name], j.now[name])
		}
	}
}

// judgeDisk compares the whole disk after the last destroy. judgeStep has seen to the places with foreign data.
func (j *judge) judgeDisk(disk snapshot) {
	stays := []string{siteDir, backupDir}
	for _, user := range userNames {
		stays = append(stays, home(user))
	}
	alike := func(a, b entry) bool {
		return a.mode == b.mode && a.uid == b.uid && a.gid == b.gid && a.content == b.content
	}
	for _, name := range differences(j.initial, disk, alike) {
		switch {
		case slices.ContainsFunc(stays, func(dir string) bool { return within(name, dir) }):
		case name == recordDir && disk.has(backupDir), slices.Contains(j.abandoned, name):
		case name == keysFile(stockUser) && slices.Contains(j.foreign.found, name):
		default:
			j.breach("not as it began: %s went from %v to %v", name, j.initial[name], disk[name])
		}
	}
}

func differences(a, b snapshot, alike func(a, b entry) bool) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.DeleteFunc(both.paths(), func(name string) bool { return alike(a[name], b[name]) })
}
