package planned

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"terraform.local/tfsystem/schemas"
)

// A run's parts are RUN-TIME.json. RUN.applied names the run that has applied them, after which they are out of date.
// RUN-TIME.PID.open stands for a part that its process has yet to save.
const (
	appliedSuffix = ".applied"
	openSuffix    = ".open"
	keptPlans     = 8
)

// markOpen lets the apply know of this part even if it is never saved, as when Terraform kills a provider that is slow to exit.
// The caller holds the mutex.
func (l *Log) markOpen() {
	if l.marker != "" || l.applying {
		return
	}
	l.marker = filepath.Join(l.dir, fmt.Sprintf("%s-%d.%d%s", l.run, l.part.Began.UnixNano(), os.Getpid(), openSuffix))
	if os.MkdirAll(l.dir, 0o700) == nil {
		_ = os.WriteFile(l.marker, nil, 0o600)
	}
}

// isLost reports whether a file stands for a part whose process has ended without saving it.
func isLost(file string) bool {
	name, open := strings.CutSuffix(file, openSuffix)
	pid, err := strconv.Atoi(strings.TrimPrefix(filepath.Ext(name), "."))
	return open && (err != nil || syscall.Kill(pid, 0) != nil)
}

// Save ends a process. It writes nothing for one that has applied.
func (l *Log) Save() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.applying || len(l.part.Resources)+len(l.part.Unfinished) == 0 {
		return
	}
	l.part.Ended, l.part.Targeted = time.Now(), isTargeted()
	if encoded, err := json.Marshal(l.part); err == nil {
		l.prune()
		if tryWrite(filepath.Join(l.dir, fmt.Sprintf("%s-%d.json", l.run, l.part.Ended.UnixNano())), encoded) {
			_ = os.Remove(l.marker)
		}
	}
}

// tryWrite writes a file whole or not at all, and reports which. Every reader copes with a missing one.
func tryWrite(file string, content []byte) bool {
	return os.MkdirAll(filepath.Dir(file), 0o700) == nil && os.WriteFile(file+".new", content, 0o600) == nil && os.Rename(file+".new", file) == nil
}

var targetFlag = regexp.MustCompile(`(^|[\s\x00"'=])--?(target|exclude)`)

// isTargeted reports whether the engine was seen to plan only some resources.
func isTargeted() bool {
	return slices.ContainsFunc(engineArgs(), targetFlag.MatchString) || slices.ContainsFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TF_CLI_ARGS") && targetFlag.MatchString(variable)
	})
}

// runs lists the files of each run, the newest run first.
func (l *Log) runs() (order []string, files map[string][]string) {
	entries, _ := os.ReadDir(l.dir) // Without the folder there are none.
	files = map[string][]string{}
	latest := map[string]string{}
	for _, entry := range entries {
		run, rest, _ := strings.Cut(strings.TrimSuffix(entry.Name(), appliedSuffix), "-")
		if files[run] == nil {
			order = append(order, run)
		}
		files[run], latest[run] = append(files[run], filepath.Join(l.dir, entry.Name())), max(latest[run], rest)
	}
	slices.SortFunc(order, func(a, b string) int { return strings.Compare(latest[b], latest[a]) })
	return order, files
}

func (l *Log) appliedBy(run string) string {
	by, _ := os.ReadFile(filepath.Join(l.dir, run+appliedSuffix))
	return string(by)
}

func (l *Log) prune() {
	order, files := l.runs()
	for n, run := range order {
		if n >= keptPlans || l.appliedBy(run) != "" {
			for _, file := range files[run] {
				_ = os.Remove(file)
			}
		}
	}
}

// load returns the plan of this run if there is one, and otherwise those that may have been saved for it.
func (l *Log) load() (plans []*Plan) {
	order, files := l.runs()
	if files[l.planRun()] != nil {
		order = []string{l.planRun()}
	}
	for _, run := range order {
		if by := l.appliedBy(run); by == "" || by == l.run {
			if parts := readParts(files[run]); parts != nil {
				plans = append(plans, newPlan(parts))
			}
		}
	}
	return plans
}

// readParts is nil unless all can be read. A destroy is planned twice, first as if it were none: only the last pass counts.
func readParts(files []string) (parts []*part) {
	if slices.ContainsFunc(files, isLost) {
		return nil
	}
	for _, file := range files {
		if filepath.Ext(file) != ".json" {
			continue
		}
		p := &part{}
		encoded, err := os.ReadFile(file)
		if err != nil || json.Unmarshal(encoded, p) != nil || p.Version != fileVersion || slices.Contains(p.Resources, nil) {
			return nil
		}
		parts = append(parts, p)
	}
	slices.SortFunc(parts, func(a, b *part) int { return a.Ended.Compare(b.Ended) })
	var lastPass time.Time
	seen := map[string]time.Time{}
	for _, p := range parts {
		for _, id := range p.ids() {
			if ended := seen[id]; ended.After(lastPass) {
				lastPass = p.Began
			}
			seen[id] = p.Ended
		}
	}
	return slices.DeleteFunc(parts, func(p *part) bool { return p.Ended.Before(lastPass) })
}

func (p *part) ids() (ids []string) {
	for _, r := range p.Resources {
		if r.ID != "" && p.Unfinished[r.ID] == nil {
			ids = append(ids, r.ID)
		}
	}
	return slices.AppendSeq(ids, maps.Keys(p.Unfinished))
}

// Applying returns the plan that has a change, or nil. If run is set, only that run's will do. The process then saves nothing.
func (l *Log) Applying(run string, change Resource) *View {
	l.mu.Lock()
	if !l.applying && l.marker != "" {
		_ = os.Remove(l.marker)
	}
	l.applying = true
	l.mu.Unlock()
	for _, plan := range l.plans() {
		if view := plan.viewOf(change); view != nil && (run == "" || run == plan.run) {
			plan.marked.Do(func() { l.markApplied(plan) })
			return view
		}
	}
	return nil
}

// markApplied also lists the resources that the plan replaces, and those of the last list that have yet to go.
func (l *Log) markApplied(plan *Plan) {
	_ = os.WriteFile(filepath.Join(l.dir, plan.run+appliedSuffix), []byte(l.run), 0o600)
	earlier := l.replacing()
	var ids []string
	for id, r := range plan.inState {
		if r.Intent == schemas.Replaced || r.Intent == schemas.Leaves && slices.Contains(earlier, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids) // Each alias writes the same list.
	if len(ids)+len(earlier) > 0 {
		tryWrite(l.privateFile(replacingList), []byte(strings.Join(ids, "\n")))
	}
}

const replacingList = "replacing"

func (l *Log) replacing() []string {
	ids, _ := os.ReadFile(l.privateFile(replacingList))
	return strings.Fields(string(ids))
}

// IsReplacing reports whether an apply in this directory has begun to replace a resource.
func (l *Log) IsReplacing(id string) bool { return slices.Contains(l.replacing(), id) }

// IsApplying reports whether the process has begun to apply.
func (l *Log) IsApplying() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.applying
}

// WasUnreachable reports whether a host did not answer during the latest plan.
func (l *Log) WasUnreachable(host string) bool {
	plans := l.plans()
	return len(plans) > 0 && plans[0].unreachable[host]
}

func (l *Log) privateFile(resource string) string {
	return filepath.Join(l.dir+"-private", schemas.Digest([]byte(resource))[:32])
}

// BackUpPrivate keeps the private state of a resource that is to be updated, since Terraform drops that if the provider
// dies in the update. version is one line that names the state.
func (l *Log) BackUpPrivate(resource, version string, private []byte) {
	tryWrite(l.privateFile(resource), append([]byte(version+"\n"), private...))
}

// PrivateBackup is nil unless the backup is of that very version.
func (l *Log) PrivateBackup(resource, version string) []byte {
	backup, _ := os.ReadFile(l.privateFile(resource))
	if private, matches := bytes.CutPrefix(backup, []byte(version+"\n")); matches {
		return private
	}
	return nil
}

// RemovePrivateBackup is for a resource whose private state Terraform has.
func (l *Log) RemovePrivateBackup(resource string) { _ = os.Remove(l.privateFile(resource)) }

// planRun is the run whose plan this process may be applying.
func (l *Log) planRun() string {
	if l.Saved != nil {
		return l.Saved.Run
	}
	return l.run
}

// Answers returns what AddAnswers was given during the plan that this process applies.
func (l *Log) Answers(key string) (_ map[string]json.RawMessage, found bool) {
	for _, plan := range l.plans() {
		for _, part := range plan.parts {
			if answers, has := part.Answers[key]; has && plan.run == l.planRun() {
				return answers, true
			}
		}
	}
	return nil, false
}

// Confirm keeps the digest of something that a plan has read on this machine, and fails in its apply if that has changed.
func (l *Log) Confirm(name, digest string) error {
	key, read := "read "+name, json.RawMessage(strconv.Quote(digest))
	if planned, found := l.Answers(key); found && !bytes.Equal(planned["digest"], read) {
		return fmt.Errorf("%s has changed since the plan; plan again", name)
	}
	l.AddAnswers(key, map[string]json.RawMessage{"digest": read})
	return nil
}

// EarlierHosts lists the hosts of the plans that were last made in this directory.
func (l *Log) EarlierHosts() (hosts []string) {
	_, files := l.runs()
	for _, ofRun := range files {
		for _, part := range readParts(ofRun) {
			hosts = slices.Concat(hosts, slices.Concat(slices.Collect(maps.Values(part.Lists))...))
		}
	}
	return hosts
}
