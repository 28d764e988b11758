package state_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

const host = "web"

var dawn = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func digest(text []byte) string { return schemas.DigestPrefix + schemas.Digest(text)[:32] }

// history writes events as a worker does, with specs that are sealed in name only.
type history struct{ events []*schemas.Event }

func (h *history) now() time.Time { return dawn.Add(time.Duration(len(h.events)) * time.Second) }

func (h *history) claim(spec schemas.Spec, found any) *schemas.Event {
	claim := &schemas.Claim{WriteOnly: schemas.UnkeptFields(spec, schemas.KeepSealed), SealedSpec: &schemas.Sealed{}}
	claim.Spec, _ = schemas.Redact(spec, false, digest)
	claim.SealedSpec.Data, _ = schemas.Lasting(spec, schemas.KeepSealed)
	claim.Effects = catalog.Effects(spec, found, digest)
	event := &schemas.Event{
		Time: h.now(), Job: fmt.Sprint("job", len(h.events)), Host: host,
		Action: schemas.Converge, Kind: spec.Kind(), Key: spec.Key(), Claim: claim,
	}
	h.events = append(h.events, event)
	return event
}

func (h *history) end(claim *schemas.Event, outcome schemas.Outcome) {
	event := *claim
	event.Time, event.Claim, event.Outcome = h.now(), nil, &outcome
	h.events = append(h.events, &event)
}

func (h *history) did(spec schemas.Spec, found any) { h.end(h.claim(spec, found), schemas.Outcome{}) }

var failure = schemas.Outcome{Status: schemas.Failed, Failure: schemas.Failf(schemas.CodeHost, "no")}

// machine is a model of a host. Its lines are NAME=VALUE, one for each name.
type machine struct {
	Files    map[string]*file
	Packages map[string]bool
}

type file struct {
	Content, Owner string
	Mode           schemas.Mode
	Lines          map[string]string
	// replaced has the line that an undo of each name puts back.
	replaced map[string]string
}

func newMachine() *machine { return &machine{Files: map[string]*file{}, Packages: map[string]bool{}} }

// String leaves out the files that only lines have made, once those are gone.
func (m *machine) String() string {
	files := maps.Clone(m.Files)
	maps.DeleteFunc(files, func(_ string, f *file) bool {
		return f.Content == "" && f.Owner == "" && f.Mode == 0 && len(f.Lines) == 0
	})
	encoded, _ := json.Marshal(machine{files, m.Packages})
	return string(encoded)
}

func (m *machine) touch(path string) *file {
	if m.Files[path] == nil {
		m.Files[path] = &file{Lines: map[string]string{}, replaced: map[string]string{}}
	}
	return m.Files[path]
}

func lineName(spec kinds.Line) string {
	return string(cmp.Or(spec.Line, kinds.LineText(strings.TrimPrefix(string(spec.Match), "^")))[:1])
}

func (m *machine) observe(spec schemas.Spec) any {
	switch spec := spec.(type) {
	case kinds.File:
		if m.Files[string(spec.Path)] != nil {
			return kinds.FileState{Node: kinds.Node{Type: schemas.Regular}}
		}
	case kinds.Line:
		if f := m.Files[string(spec.Path)]; f != nil {
			if held := f.Lines[lineName(spec)]; held != "" && held == string(spec.Line) {
				return kinds.LineState{Copies: 1}
			} else if held != "" && spec.Match != "" {
				return kinds.LineState{Other: []byte(held), Matches: 1}
			}
		}
	}
	return nil
}

func (m *machine) converge(spec schemas.Spec) {
	switch spec := spec.(type) {
	case kinds.Dir:
		maps.DeleteFunc(m.Files, func(path string, _ *file) bool {
			return spec.Recursive && strings.HasPrefix(path, string(spec.Path+"/"))
		})
	case kinds.File:
		f := m.touch(string(spec.Path))
		f.Owner, f.Mode = string(cmp.Or(spec.Owner, field.AccountName(f.Owner))), spec.Mode.Apply(f.Mode, false)
		if spec.Content != nil {
			f.Content, f.Lines, f.replaced = string(*spec.Content), map[string]string{}, map[string]string{}
		}
		if spec.Ensure == schemas.Absent {
			delete(m.Files, string(spec.Path))
		}
	case kinds.Line:
		m.edit(spec)
	case kinds.Pkg:
		for _, name := range slices.Concat(spec.Release, spec.Names) {
			if m.Packages[name] = true; spec.Ensure == schemas.Absent || slices.Contains(spec.Release, name) {
				delete(m.Packages, name)
			}
		}
	}
}

func (m *machine) edit(spec kinds.Line) {
	found, _ := m.observe(spec).(kinds.LineState)
	if len(spec.Drift(found)) == 0 {
		return
	}
	f, name := m.touch(string(spec.Path)), lineName(spec)
	if spec.Ensure != schemas.Absent {
		f.Lines[name], f.replaced[name] = string(spec.Line), cmp.Or(f.replaced[name], f.Lines[name])
		return
	}
	delete(f.replaced, name)
	if f.Lines[name] = string(spec.Restore); spec.Restore == nil {
		delete(f.Lines, name)
	}
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "") }

func (m *machine) drawSpec(t *rapid.T) schemas.Spec {
	path, ensure := pick(t, "/d/a", "/d/e/b", "/da"), pick(t, "", "", "", schemas.Absent)
	switch pick(t, "file", "file", "line", "line", "line", "line", "dir", "pkg", "service", "cmd") {
	case "file":
		ownership := kinds.Ownership{Mode: schemas.ModeChange(pick(t, "", "0600", "0640")), Owner: field.AccountName(pick(t, "", "ann", "bob"))}
		return kinds.File{Path: field.FilePath(path), Ensure: ensure, Ownership: ownership, Content: (*field.Content)(pick(t, nil, nil, new("one"), new("two")))}
	case "line":
		return m.drawLine(t, path, ensure)
	case "dir":
		ensure = pick(t, "", schemas.Absent)
		return kinds.Dir{Path: field.Path(pick(t, "/d", "/d/e")), Ensure: ensure, Recursive: ensure == schemas.Absent}
	case "pkg":
		names := rapid.Permutation([]string{"p", "q", "r/s/t", "r"}).Draw(t, "names")
		return kinds.Pkg{Ensure: ensure, Names: names[:pick(t, 1, 2, 3)], Release: names[pick(t, 3, 4):]}
	case "service":
		settings := kinds.ServiceSettings{State: pick(t, "", kinds.ServiceRunning), Enabled: pick(t, "", kinds.SwitchOn)}
		return kinds.Service{Name: "s", ServiceSettings: settings, Restart: pick(t, true, false), Restore: ensure == schemas.Absent}
	}
	return kinds.Command{Command: field.Script(pick(t, "up", "down"))}
}

func (m *machine) drawLine(t *rapid.T, path string, ensure schemas.Ensure) kinds.Line {
	name := pick(t, "x", "x", "y")
	spec := kinds.Line{Path: field.FilePath(path), Ensure: ensure, Line: kinds.LineText(name + "=" + pick(t, "1", "2", "3")), Match: kinds.LinePattern("^" + name + pick(t, "", "=")), Create: true}
	var held, replaced string
	if f := m.Files[path]; f != nil {
		held, replaced = f.Lines[name], f.replaced[name]
	}
	switch {
	case held != "" && pick(t, true, false, false):
		spec = kinds.Line{Path: field.FilePath(path), Ensure: schemas.Absent, Line: kinds.LineText(held)}
		if replaced != "" && replaced != held {
			spec.Restore = []byte(replaced)
		}
	case ensure == schemas.Absent:
		spec.Line = pick(t, "", spec.Line)
	case held == "":
		spec.Match = pick(t, "", spec.Match)
	}
	return spec
}

// drawHistory also returns what the machine held after each job. Failed jobs change nothing.
func drawHistory(t *rapid.T) (h *history, held map[time.Time]string) {
	h, held = &history{}, map[time.Time]string{}
	m := newMachine()
	for range rapid.IntRange(1, 40).Draw(t, "jobs") {
		spec := m.drawSpec(t)
		t.Logf("%s: %s %s", h.now().Format(time.TimeOnly), spec.Kind(), encode(spec))
		claim := h.claim(spec, m.observe(spec))
		switch rapid.IntRange(0, 11).Draw(t, "ending") {
		case 10:
			h.end(claim, failure)
		case 11: // Its worker has died.
		default:
			m.converge(spec)
			h.end(claim, schemas.Outcome{})
		}
		held[h.now().Add(-time.Second)] = m.String()
	}
	return h, held
}

func encode(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}
