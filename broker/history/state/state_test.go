package state_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func fold(events []*schemas.Event) *state.Fold {
	f := &state.Fold{}
	for _, event := range events {
		_ = f.Add(event)
	}
	return f
}

// opened is the spec that a worker would make of a step.
func opened(step state.Step) string {
	var sealed schemas.Fields
	_ = json.Unmarshal(step.Sealed.Claim.SealedSpec.Data, &sealed)
	return encode(schemas.Fields{}.Amended(sealed).Amended(step.Amendment(true)))
}

// portrait has all that a user can learn of a state.
func portrait(held state.Host) string {
	var lines []string
	for _, thing := range held.Things {
		lines = append(lines, fmt.Sprint(thing.Name, thing.Verb, encode(thing.Spec), thing.Missing, encode(thing.Job), thing.Doubt != nil))
	}
	for _, step := range held.Steps() {
		lines = append(lines, opened(step))
	}
	return strings.Join(append(lines, encode(held.Latest)), "\n")
}

func decode[Spec schemas.Spec](text string) (spec Spec) {
	_ = json.Unmarshal([]byte(text), &spec)
	return spec
}

func TestReplayRebuildsEveryMoment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, held := drawHistory(t)
		folded := fold(rapid.Permutation(h.events).Draw(t, "arrival"))
		for _, moment := range slices.SortedFunc(maps.Keys(held), time.Time.Compare) {
			wiped := newMachine()
			for _, step := range folded.At(host, moment).Steps() {
				switch spec := opened(step); step.Kind {
				case "file":
					wiped.converge(decode[kinds.File](spec))
				case "file_line":
					wiped.converge(decode[kinds.Line](spec))
				case "dir":
					wiped.converge(decode[kinds.Dir](spec))
				case "pkg":
					wiped.converge(decode[kinds.Pkg](spec))
				}
			}
			if wiped.String() != held[moment] {
				t.Fatalf("at %v the host held\n%s\nbut a replay makes\n%s\nof\n%s", moment, held[moment], wiped, portrait(folded.At(host, moment)))
			}
		}
	})
}

func TestPruningChangesNoLaterState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, _ := drawHistory(t)
		whole, cut := fold(h.events), rapid.IntRange(0, len(h.events)-1).Draw(t, "cut")
		needed := whole.Needed(h.events[cut].Time)
		pruned := fold(slices.DeleteFunc(slices.Clone(h.events), func(event *schemas.Event) bool { return !needed[event.Job] }))
		for _, event := range h.events[cut:] {
			if want, got := portrait(whole.At(host, event.Time)), portrait(pruned.At(host, event.Time)); got != want {
				t.Fatalf("at %v, with %v kept, the state is\n%s\nand was\n%s", event.Time, needed, got, want)
			}
		}
	})
}

func TestPruningDropsWhatIsSuperseded(t *testing.T) {
	h := &history{}
	for n := range 100 {
		h.did(kinds.File{Path: "/a", Content: new(field.Content(fmt.Sprint(n)))}, existing)
		h.did(kinds.Line{Path: "/b", Line: kinds.LineText(fmt.Sprint("x=", n)), Match: "^x="}, kinds.LineState{})
	}
	if needed := fold(h.events).Needed(time.Time{}); len(needed) != 3 {
		t.Errorf("want the file's first and last job and the line's last, got %v", needed)
	}
}

var existing = kinds.FileState{Node: kinds.Node{Type: schemas.Regular}}

func TestSteps(t *testing.T) {
	private, running := kinds.Ownership{Mode: "0600"}, kinds.ServiceSettings{State: kinds.ServiceRunning}
	ann := kinds.Account{Name: "ann"}
	for name, c := range map[string]struct {
		happen func(*history)
		want   []string
	}{
		"a thing stays where it first appeared, and a restart goes where it last happened": {func(h *history) {
			h.did(kinds.Service{Name: "s", ServiceSettings: running, Restart: true}, nil)
			h.did(kinds.Dir{Path: "/d"}, nil)
			h.did(kinds.Service{Name: "s.service", Restart: true}, nil)
			h.did(kinds.Dir{Path: "/d/", Ownership: private}, nil)
		}, []string{`{"name":"s.service","state":"running"}`, `{"mode":"0600","path":"/d/"}`, `{"name":"s.service","restart":true,"state":"running"}`}},

		"a start and its restart are one job": {func(h *history) {
			h.did(kinds.Service{Name: "s", Restart: true, Reload: true}, nil)
		}, []string{`{"name":"s","reload":true,"restart":true}`}},

		"packages go together, without one that has left": {func(h *history) {
			h.did(kinds.Pkg{Names: []string{"a", "b", "c"}}, nil)
			h.did(kinds.Pkg{Names: []string{"b"}, Ensure: schemas.Absent}, nil)
			h.did(kinds.PythonPackages{Names: []string{"X_y[z]", "w"}, Virtualenv: "/v", IndexURL: "https://i"}, nil)
			h.did(kinds.PythonPackages{Release: []string{"w"}, Virtualenv: "/v/", Ensure: schemas.Absent}, nil)
		}, []string{`{"names":["a","c"]}`, `{"ensure":"absent","names":["b"]}`, `{"index_url":"https://i","names":["X_y[z]"],"virtualenv":"/v"}`}},

		"content that was not kept stays missing through a chmod, and holds back its lines": {func(h *history) {
			h.did(kinds.File{Path: "/key", ContentWO: new(field.Content("secret"))}, nil)
			h.did(kinds.File{Path: "/big", SHA256: "00", Size: 9}, nil)
			h.did(kinds.File{Path: "/key", Ownership: private}, existing)
			h.did(kinds.File{Path: "/big", Ownership: private}, existing)
			h.did(kinds.Line{Path: "/key", Line: "x", Create: true}, nil)
			h.did(kinds.Command{Command: "true", EnvWO: map[string]string{"A": "b"}}, nil)
		}, []string{"/key lacks [content_wo]", "/big lacks [source]", "/key lacks [content_wo]", "command lacks [env_wo]"}},

		"a user keeps its id, and does without its password": {func(h *history) {
			h.did(kinds.User{Account: ann, Shell: "/bin/sh", Groups: []string{"g"}, PasswordHash: "*"}, nil)
			h.end(h.claim(kinds.User{Account: ann, Dropped: []string{"g"}}, kinds.UserState{Exists: true}), schemas.Outcome{After: []byte(`{"uid":1007}`)})
		}, []string{`{"former_id":1007,"name":"ann","shell":"/bin/sh"}`}},

		"commands go where they last ran; hooks, notes and failures nowhere": {func(h *history) {
			for _, command := range []string{"up", "down", "up"} {
				h.did(kinds.Command{Command: field.Script(command)}, nil)
			}
			h.end(h.claim(kinds.Command{Command: "down"}, nil), schemas.Outcome{Status: schemas.Unchanged})
			h.did(kinds.Command{Command: "drain", Hook: true}, nil)
			h.did(schemas.Record{Op: schemas.Withdraw}, nil)
			h.end(h.claim(kinds.Command{Command: "false"}, nil), failure)
		}, []string{`{"command":"down"}`, `{"command":"up"}`}},

		"a removal ends when something appears beneath it": {func(h *history) {
			h.did(kinds.Dir{Path: "/etc/cron.d", Ensure: schemas.Absent, Recursive: true}, nil)
			h.did(kinds.Cron{Name: "a/b", File: "f"}, nil)
		}, []string{`{"file":"f","name":"a/b"}`}},

		"a directory that had to be empty needs the removals before it": {func(h *history) {
			h.did(kinds.File{Path: "/d/f", Ensure: schemas.Absent}, nil)
			h.did(kinds.Dir{Path: "/d", Ensure: schemas.Absent}, nil)
		}, []string{`{"ensure":"absent","path":"/d/f"}`, `{"ensure":"absent","path":"/d"}`}},
	} {
		t.Run(name, func(t *testing.T) {
			h := &history{}
			c.happen(h)
			var got []string
			for _, step := range fold(h.events).At(host, time.Time{}).Steps() {
				if got = append(got, opened(step)); len(step.Blockers) > 0 {
					got[len(got)-1] = fmt.Sprint(step.Key, " lacks ", step.Blockers)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		})
	}
}

func TestDoubtLastsUntilASuccess(t *testing.T) {
	h := &history{}
	h.did(kinds.File{Path: "/d/f", Content: new(field.Content("good"))}, nil)
	h.end(h.claim(kinds.Dir{Path: "/d", Ensure: schemas.Absent, Recursive: true}, nil), failure)
	h.did(kinds.File{Path: "/d/f", Content: new(field.Content("better"))}, existing)
	folded := fold(h.events)
	for second, want := range []string{"job0 doubted", "job0", "job0 doubted", "job0 doubted", "job0 doubted", "job4"} {
		things := folded.At(host, h.events[second].Time).Things
		file := things[slices.IndexFunc(things, func(thing *state.Thing) bool { return thing.Key == "/d/f" })]
		got := "job0"
		if file.Job != nil {
			got = file.Job.ID
		}
		if file.Doubt != nil {
			got += " doubted"
		}
		if got != want || (file.Job == nil) != (second == 0) {
			t.Errorf("after %d s: %s, want %s", second, got, want)
		}
	}
}

func TestStepsKnowWhoseContentAFileHas(t *testing.T) {
	h := &history{}
	filled := schemas.Outcome{Before: []byte(`{"type":"file","size":9}`)}
	h.end(h.claim(kinds.File{Path: "/found"}, existing), filled)
	h.end(h.claim(kinds.File{Path: "/ours", Content: new(field.Content("a\nb\n"))}, existing), filled)
	h.did(kinds.Line{Path: "/found", Line: "a", Ensure: schemas.Absent}, nil)
	h.did(kinds.Line{Path: "/ours", Line: "a", Ensure: schemas.Absent}, nil)
	var got []string
	for _, step := range fold(h.events).At(host, time.Time{}).Steps() {
		got = append(got, fmt.Sprint(step.Key, " ", step.UnmanagedContent, step.RemovesOwnPart))
	}
	if want := []string{"/found true false", "/ours false false", "/found false false", "/ours false true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// by puts the jobs that happen in the name of a project, on the machine with a key.
func (h *history) by(project, hostKey string, happen func()) {
	first := len(h.events)
	happen()
	for _, event := range h.events[first:] {
		event.Run.Project = project
		if event.Outcome != nil {
			event.Outcome.Machine = schemas.Machine{Address: hostKey + ":22", HostKey: hostKey}
		}
	}
}

func stepsOf(held state.Host) string {
	var steps []string
	for _, step := range held.Steps() {
		steps = append(steps, opened(step))
	}
	return strings.Join(steps, " ")
}

func TestAProjectHasItsOwnThingsOnItsOwnMachine(t *testing.T) {
	h := &history{}
	h.by("a", "shared", func() {
		h.did(kinds.File{Path: "/both", Content: new(field.Content("first"))}, nil)
		h.did(kinds.Dir{Path: "/gone", Ensure: schemas.Absent, Recursive: true}, nil)
		h.did(kinds.Command{Command: "twin"}, nil)
	})
	h.by("b", "shared", func() {
		h.did(kinds.File{Path: "/both", Content: new(field.Content("second"))}, existing)
		h.did(kinds.Dir{Path: "/gone/back"}, nil)
		h.did(kinds.Command{Command: "twin"}, nil)
	})
	h.by("c", "namesake", func() { h.did(kinds.File{Path: "/both", Content: new(field.Content("elsewhere"))}, nil) })
	needed := fold(h.events).Needed(time.Time{})
	pruned := slices.DeleteFunc(slices.Clone(h.events), func(event *schemas.Event) bool { return !needed[event.Job] })
	for _, events := range [][]*schemas.Event{h.events, pruned} {
		for project, want := range map[string]string{
			"a": `{"content":"second","path":"/both"} {"command":"twin"}`,
			"b": `{"content":"second","path":"/both"} {"path":"/gone/back"} {"command":"twin"}`,
			"c": `{"content":"elsewhere","path":"/both"}`,
			"d": "",
		} {
			held, others := fold(events).Of(host, time.Time{}, func(run schemas.Run) bool { return run.Project == project })
			if got := stepsOf(held); got != want || len(held.Things)+len(others) != 4 {
				t.Errorf("%s has %s, and %d others; want %s", project, got, len(others), want)
			}
		}
	}
}

func TestAnAdoptionTakesThePlaceOfWhatItsResourceHad(t *testing.T) {
	h := &history{}
	h.did(kinds.Pkg{Names: []string{"kept", "dropped"}}, nil)
	h.did(kinds.Pkg{Names: []string{"other"}}, nil)
	h.did(kinds.Pkg{Names: []string{"kept"}}, nil)
	h.events[0].Claim.Resource, h.events[4].Claim.Resource = &schemas.ResourceName{ID: "list"}, &schemas.ResourceName{ID: "list"}
	h.events[4].Action, h.events[5].Action = schemas.Adopt, schemas.Adopt
	if got, want := stepsOf(fold(h.events).At(host, time.Time{})), `{"names":["kept"]} {"names":["other"]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
