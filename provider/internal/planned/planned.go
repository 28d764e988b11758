// Package planned passes what a whole plan does on to its apply.
//
// Terraform shows a provider one resource at a time, and in an apply only those that change. So the process of the
// plan lists them all, and leaves the list in a file when it ends. The apply must be safe without that, as on another machine.
package planned

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/tfsystem/schemas"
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

	// Members is nil if it is not known. Added and Dropped are the hosts that come and go.
	Members, Added, Dropped Hosts `json:"-"`
	// Declares has the things that are to be there, and Needs those that they rest on. Concerns has the files,
	// accounts and the like that it has or had anything to do with.
	Declares, Needs, Concerns []string `json:"-"`
}

// Hosts is a list of names.
type Hosts []string

// stored is a Resource in a file. Its lists of hosts are kept once for all, and its things as short digests, since a line's name tells of its text.
type stored struct {
	Resource
	Members  string   `json:"members,omitempty"`
	Added    string   `json:"added,omitempty"`
	Dropped  string   `json:"dropped,omitempty"`
	Declares []string `json:"declares,omitempty"`
	Needs    []string `json:"needs,omitempty"`
	Concerns []string `json:"concerns,omitempty"`
}

const fileVersion = 1

// part is what one provider process has planned. Each alias has its own.
type part struct {
	Version   int              `json:"version"`
	Run       string           `json:"run"`
	Began     time.Time        `json:"began"`
	Ended     time.Time        `json:"ended"`
	Targeted  bool             `json:"targeted,omitempty"`
	Resources []*stored        `json:"resources"`
	Lists     map[string]Hosts `json:"lists"`
	Silent    Hosts            `json:"silent,omitempty"`
	// Unfinished has the hosts of each create that failed, as its private state has them.
	Unfinished map[string]json.RawMessage `json:"unfinished,omitempty"`
}

func digest(run, thing string) string { return schemas.Digest([]byte(run + thing))[:12] }

func digests(run string, things []string) []string {
	all := make([]string, len(things))
	for i, thing := range things {
		all[i] = digest(run, thing)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (h Hosts) name() string { return schemas.Digest([]byte(strings.Join(h, "\n")))[:12] }

// Log is a process's side of it: the part that it plans, and the plans that it can find. It is safe for concurrent use.
type Log struct {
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
	l.part = part{Version: fileVersion, Run: run, Began: time.Now(), Lists: map[string]Hosts{}, Unfinished: map[string]json.RawMessage{}}
	l.plans = sync.OnceValue(l.load)
	return l
}

// Add lists a resource, in place of what was said of its id before.
func (l *Log) Add(r Resource) {
	s := &stored{Resource: r, Declares: digests(l.run, r.Declares), Needs: digests(l.run, r.Needs), Concerns: digests(l.run, r.Concerns)}
	s.Resource = Resource{ID: r.ID, Intent: r.Intent, Replaces: r.Replaces, Kind: r.Kind, Generation: r.Generation}
	lists := map[string]Hosts{}
	for name, hosts := range map[*string]Hosts{&s.Members: r.Members, &s.Added: r.Added, &s.Dropped: r.Dropped} {
		if hosts != nil {
			*name = hosts.name()
			lists[*name] = hosts
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.markOpen()
	for name, hosts := range lists {
		l.part.Lists[name] = hosts
	}
	if replaced := l.byID[r.Replaces]; replaced != nil {
		*replaced = stored{Resource: Resource{ID: r.Replaces, Intent: schemas.Replaced}}
	}
	if earlier := l.byID[r.ID]; earlier != nil {
		*earlier = *s
		return
	}
	if l.part.Resources = append(l.part.Resources, s); r.ID != "" {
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

// AddSilent lists a host that did not answer.
func (l *Log) AddSilent(host string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.part.Silent = append(l.part.Silent, host)
}
