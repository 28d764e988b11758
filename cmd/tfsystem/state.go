package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/schemas"
)

type stateOptions struct {
	source  source
	host    string
	project nameFlag
	at      timeFlag
	json    bool
}

func newStateCommand() *cobra.Command {
	var options stateOptions
	command := &cobra.Command{
		Use:     "state",
		Short:   "Show what the history says that hosts held",
		Long:    "Lists each thing that a job has set or removed, in the recorded order. It needs no key and asks no host.\n\n" + timeHelp,
		Example: "  tfsystem state --host web1\n  tfsystem state --at '2026-03-02 09:14' --json",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	options.source.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&options.host, "host", "", "only this `host`, as the configuration names it")
	flags.Var(&options.project, "project", "only the things of the project with this `name`")
	flags.Var(&options.at, "at", "the state at this time (default the latest)")
	flags.BoolVar(&options.json, "json", false, "print one JSON object a line")
	return command
}

// foldState reads the history of one host, or of all.
func foldState(ctx context.Context, log *history.Log, host string) (*state.Fold, error) {
	fold := &state.Fold{}
	return fold, log.Read(ctx, history.Filter{Host: host, Types: state.Types}, fold.Add)
}

func (o *stateOptions) run(command *cobra.Command) error {
	log, err := o.source.openLog(command.Context())
	if err != nil {
		return err
	}
	defer log.Close()
	fold, err := foldState(command.Context(), log, o.host)
	if err != nil {
		return err
	}
	out := newListing(command.OutOrStdout(), o.json)
	out.header = []string{"HOST", "KIND", "KEY", "STATE", "AS OF", "SPEC"}
	for _, host := range fold.Hosts() {
		for _, thing := range fold.At(host, o.at.Time).Things {
			entry := newStateEntry(host, thing, o.at.Time)
			if o.project != "" && !slices.Contains(entry.Projects, string(o.project)) {
				continue
			}
			if err := out.add(entry, entry.row()); err != nil {
				return err
			}
		}
	}
	if out.entries == 0 && !o.json {
		nothing := nothingRecorded(o.source.String(), o.host, o.at)
		if o.project != "" {
			nothing += fmt.Sprintf(" by the project %q", o.project)
		}
		fmt.Fprintln(command.ErrOrStderr(), nothing)
	}
	return out.flush()
}

func nothingRecorded(from, host string, at timeFlag) string {
	text := from + " records no change"
	if host != "" {
		text += fmt.Sprintf(" to the host %q", host)
	}
	if !at.IsZero() {
		text += " up to " + at.String()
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
		Projects: thing.Projects(), Sudo: thing.Sudo(), Spec: thing.Spec, Missing: thing.Missing,
	}
	if thing.Job != nil {
		entry.Time, entry.Job = thing.Job.Ended, thing.Job.ID
	}
	if doubt := thing.Doubt; doubt != nil {
		if entry.Doubt = (&stateDoubt{Job: doubt.ID}); at.IsZero() || !doubt.Ended.After(at) {
			entry.Doubt.Failure = doubt.Failure
		}
	}
	return entry
}

func (e stateEntry) row() []string {
	word, when, notes := e.State, "-", []string{summarizeSpec(e.Spec, e.Key)}
	if !e.Time.IsZero() {
		when = clock(e.Time)
	}
	if len(e.Missing) > 0 {
		notes = append(notes, "(not kept: "+strings.Join(e.Missing, ", ")+")")
	}
	if e.Doubt != nil {
		ending := "had not ended"
		if e.Doubt.Failure != nil {
			ending = "failed: " + string(e.Doubt.Failure.Code)
		}
		word, notes = "in doubt", append(notes, "(job "+e.Doubt.Job+" "+ending+")")
	}
	return []string{e.Host, e.Kind, e.Key, word, when, strings.TrimSpace(strings.Join(notes, " "))}
}

// summarizeSpec leaves out what the key and the state say already, and cuts digests short.
func summarizeSpec(spec schemas.Fields, key string) string {
	const shortDigest = len(schemas.DigestPrefix) + 8
	var words []string
	for _, field := range slices.Sorted(maps.Keys(spec)) {
		value := readableJSON(spec[field])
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

// readableJSON takes back the escapes for HTML, which would make a command line hard to check.
func readableJSON(value json.RawMessage) string {
	return htmlUnescaper.Replace(string(value))
}

var htmlUnescaper = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
