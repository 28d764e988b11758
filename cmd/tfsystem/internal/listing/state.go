package listing

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// StateQuery selects the things of one host or of all, at a moment or with the zero time the latest.
type StateQuery struct {
	Host, Project string
	At            time.Time
}

// Fold reads the history of the query's host.
func (q StateQuery) Fold(ctx context.Context, log history.Reader) (*state.Fold, error) {
	fold := &state.Fold{}
	return fold, log.Read(ctx, history.Filter{Host: q.Host, Types: state.Types}, fold.Add)
}

// List lists the things in the recorded order.
func (q StateQuery) List(ctx context.Context, log history.Reader, table *output.Table) error {
	fold, err := q.Fold(ctx, log)
	if err != nil {
		return err
	}
	table.Header = []string{"HOST", "KIND", "KEY", "STATE", "AS OF", "SPEC"}
	for _, host := range fold.Hosts() {
		for _, thing := range fold.At(host, q.At).Things {
			entry := newStateEntry(host, thing, q.At)
			if q.Project != "" && !slices.Contains(entry.Projects, q.Project) {
				continue
			}
			if err := table.Add(entry, entry.row()); err != nil {
				return err
			}
		}
	}
	return nil
}

// NothingIn says that a history has nothing for the query.
func (q StateQuery) NothingIn(name string) string {
	text := name + " records no change"
	if q.Host != "" {
		text += fmt.Sprintf(" to the host %q", q.Host)
	}
	if !q.At.IsZero() {
		text += " up to " + output.Time(q.At)
	}
	if q.Project != "" {
		text += fmt.Sprintf(" by the project %q", q.Project)
	}
	return text
}

// stateEntry is one thing of the listing. Time and Job are of the last job that succeeded, if one has.
type stateEntry struct {
	Host     string         `json:"host"`
	Kind     string         `json:"kind"`
	Key      string         `json:"key"`
	State    string         `json:"state"`
	Time     time.Time      `json:"time,omitzero"`
	Job      string         `json:"job,omitempty"`
	Projects []string       `json:"projects,omitempty"`
	Sudo     bool           `json:"sudo,omitempty"`
	Spec     schemas.Fields `json:"spec,omitempty"`
	Missing  []string       `json:"missing,omitempty"`
	Erased   bool           `json:"erased,omitempty"`
	Doubt    *stateDoubt    `json:"doubt,omitempty"`
}

// stateDoubt is a later job that failed or, with no Failure, had not ended.
type stateDoubt struct {
	Job     string           `json:"job"`
	Failure *schemas.Failure `json:"failure,omitempty"`
}

var stateWords = map[schemas.Verb]string{schemas.Sets: "present", schemas.Removes: "absent", schemas.Reverts: "undone", schemas.Runs: "ran"}

func newStateEntry(host string, thing *state.Thing, at time.Time) stateEntry {
	entry := stateEntry{
		Host: host, Kind: thing.Kind, Key: thing.Key, State: cmp.Or(stateWords[thing.Verb], "unknown"),
		Projects: thing.Projects(), Sudo: thing.Sudo(), Spec: thing.Spec, Missing: thing.Missing, Erased: thing.Erased(),
	}
	if thing.Job != nil {
		entry.Time, entry.Job = thing.Job.Ended, thing.Job.ID
	}
	if doubt := thing.Doubt; doubt != nil {
		entry.Doubt = &stateDoubt{Job: doubt.ID}
		if at.IsZero() || !doubt.Ended.After(at) {
			entry.Doubt.Failure = doubt.Failure
		}
	}
	return entry
}

func (e stateEntry) row() []string {
	word, notes := e.State, []string{SummarizeSpec(e.Spec, e.Key)}
	if e.Erased {
		notes = append(notes, "(erased)")
	} else if len(e.Missing) > 0 {
		notes = append(notes, "(not kept: "+strings.Join(e.Missing, ", ")+")")
	}
	if e.Doubt != nil {
		ending := "had not ended"
		if e.Doubt.Failure != nil {
			ending = "failed: " + string(e.Doubt.Failure.Code)
		}
		word, notes = "in doubt", append(notes, "(job "+e.Doubt.Job+" "+ending+")")
	}
	return []string{e.Host, e.Kind, e.Key, word, output.Time(e.Time), strings.TrimSpace(strings.Join(notes, " "))}
}

// SummarizeSpec puts a spec on one line. It leaves out what the key and the state say already, and cuts digests short.
func SummarizeSpec(spec schemas.Fields, key string) string {
	const shortDigest = len(schemas.DigestPrefix) + 8
	var words []string
	for _, field := range lists.Keys(spec) {
		value := output.ReadableJSON(spec[field])
		var text string
		isText := json.Unmarshal(spec[field], &text) == nil
		switch {
		case field == "ensure" || isText && text == key || value == `["`+key+`"]`:
			continue
		case strings.HasPrefix(text, schemas.DigestPrefix):
			value = text[:min(len(text), shortDigest)]
		case text != "" && !strings.ContainsAny(text, ` "`):
			value = text
		}
		words = append(words, field+"="+value)
	}
	return strings.Join(words, " ")
}
