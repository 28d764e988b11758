// Package planned passes what a whole plan does on to its apply.
//
// Terraform shows a provider one resource at a time, and in an apply only those that change. So the process of the
// plan lists them all, and leaves the list in a file when it ends. The apply must be safe without that, as on another machine.
package planned

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Resource is one resource's part in a plan.
type Resource struct {
	// ID is empty for one that is to be created, and so is Intent. Replaces is then the id of the one that it replaces, if any.
	ID       string         `json:"id,omitempty"`
	Intent   schemas.Intent `json:"intent,omitempty"`
	Replaces string         `json:"replaces,omitempty"`
	Kind     string         `json:"kind,omitempty"`
	// Generation tells the plans of one resource apart.
	Generation int `json:"generation,omitempty"`
	// Deferred marks a change that waits for a rollout, and Lists counts those that a rollout takes.
	Deferred bool `json:"deferred,omitempty"`
	Lists    int  `json:"lists,omitempty"`

	// Members is nil if it is not known. Added and Dropped are the hosts that come and go.
	// The Excluded members do not match when.
	Members, Added, Dropped, Excluded []string `json:"-"`
	Things                            `json:"-"`
}

// Things are what a resource has to do with on its hosts.
type Things struct {
	// Declares has those that are to be there, and Needs those that they rest on.
	Declares []string `json:"declares,omitempty"`
	Needs    []string `json:"needs,omitempty"`
	// Concerns has the whole files, accounts and the like that it has or had anything to do with.
	Concerns []string `json:"concerns,omitempty"`
}

// ThingsOf names the things of some declarations.
func ThingsOf(declarations []schemas.Declaration) (t Things) {
	for _, decl := range declarations {
		name := decl.PlannedName()
		t.Concerns = append(t.Concerns, schemas.Whole(name))
		if !decl.Absent {
			t.Declares, t.Needs = append(t.Declares, name), slices.Concat(t.Needs, schemas.Above(name), decl.Needs)
		}
	}
	return t
}

// stored is a Resource in a file. Its lists of hosts are kept once for all, and its things as short digests, since a line's name tells of its text.
type stored struct {
	Resource
	Things
	Members  string `json:"members,omitempty"`
	Added    string `json:"added,omitempty"`
	Dropped  string `json:"dropped,omitempty"`
	Excluded string `json:"excluded,omitempty"`
}

const fileVersion = 1

// part is what one provider process has planned. Each alias has its own.
type part struct {
	Version     int                 `json:"version"`
	Run         string              `json:"run"`
	Began       time.Time           `json:"began"`
	Ended       time.Time           `json:"ended"`
	Targeted    bool                `json:"targeted,omitempty"`
	Resources   []*stored           `json:"resources"`
	Lists       map[string][]string `json:"lists"`
	Unreachable []string            `json:"silent,omitempty"`
	// Unfinished has the hosts of each create that failed, as its private state has them.
	Unfinished map[string]json.RawMessage `json:"unfinished,omitempty"`
	// Answers has, for each question that the plan has asked, the state of each host.
	Answers map[string]map[string]json.RawMessage `json:"answers,omitempty"`
}

func digest(run, thing string) string { return schemas.Digest([]byte(run + thing))[:12] }

func digests(run string, things []string) []string {
	return lists.Sorted(lists.Map(things, func(thing string) string { return digest(run, thing) }))
}

func listName(hosts []string) string { return schemas.Digest([]byte(strings.Join(hosts, "\n")))[:12] }

// Log is what one process knows: the part that it plans, and the plans that it can find. It is safe for concurrent use.
type Log struct {
	// Saved is nil unless the process applies a saved plan.
	Saved *Tag

	dir, run string
	plans    func() []*Plan

	mu       sync.Mutex
	part     part
	byID     map[string]*stored
	applying bool
	// marker is the file that markOpen has made.
	marker string
}

// NewLog keeps its files in dir.
func NewLog(dir, run string) *Log {
	l := &Log{dir: dir, run: run, byID: map[string]*stored{}}
	l.part = part{Version: fileVersion, Run: run, Began: time.Now(), Lists: map[string][]string{}, Unfinished: map[string]json.RawMessage{}}
	l.part.Answers = map[string]map[string]json.RawMessage{}
	l.plans = sync.OnceValue(l.load)
	return l
}

// Add lists a resource, in place of what was said of its id before.
func (l *Log) Add(r Resource) {
	s := &stored{
		Resource: Resource{ID: r.ID, Intent: r.Intent, Replaces: r.Replaces, Kind: r.Kind, Generation: r.Generation, Deferred: r.Deferred, Lists: r.Lists},
		Things:   Things{digests(l.run, r.Declares), digests(l.run, r.Needs), digests(l.run, r.Concerns)},
	}
	byName := map[string][]string{}
	for name, hosts := range map[*string][]string{&s.Members: r.Members, &s.Added: r.Added, &s.Dropped: r.Dropped, &s.Excluded: r.Excluded} {
		if hosts != nil {
			*name = listName(hosts)
			byName[*name] = hosts
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.markOpen()
	maps.Copy(l.part.Lists, byName)
	if replaced := l.byID[r.Replaces]; replaced != nil {
		*replaced = stored{Resource: Resource{ID: r.Replaces, Intent: schemas.Replaced}}
	}
	if earlier := l.byID[r.ID]; earlier != nil {
		*earlier = *s
		return
	}
	l.part.Resources = append(l.part.Resources, s)
	if r.ID != "" {
		l.byID[r.ID] = s
	}
}

// AddUnfinished keeps the private state of a create that failed, which Terraform withholds from the destroy that precedes its retry.
func (l *Log) AddUnfinished(id string, private json.RawMessage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.markOpen()
	l.part.Unfinished[id] = private
}

// AddUnreachable lists a host that did not answer.
func (l *Log) AddUnreachable(host string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.part.Unreachable = append(l.part.Unreachable, host)
}

// AddAnswers keeps what hosts have told the plan.
func (l *Log) AddAnswers(key string, states map[string]json.RawMessage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.part.Answers[key] = states
}
