package show

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Page prints one job for people, as its parts come.
type Page struct {
	Out *output.Console
	// open is the stream whose last line has not ended.
	open schemas.Stream
}

func (p *Page) write(label, text string) { fmt.Fprintf(p.Out, "%-9s%s", output.Escape(label), text) }

// EndLine ends a line of output that had no newline.
func (p *Page) EndLine() {
	if p.open != "" {
		p.open = ""
		fmt.Fprintln(p.Out)
	}
}

// Field prints nothing for an empty value.
func (p *Page) Field(label, value string) {
	if value != "" {
		p.EndLine()
		p.write(label, output.Escape(value)+"\n")
	}
}

// Output puts the stream's name before each line, so that a host cannot pass its text off as ours.
func (p *Page) Output(stream schemas.Stream, text string) {
	for line := range strings.Lines(text) {
		if p.open != stream {
			p.EndLine()
			p.write(string(stream), "")
			p.open = stream
		}
		line, ended := strings.CutSuffix(line, "\n")
		if ended {
			line = strings.TrimSuffix(line, "\r")
		}
		fmt.Fprint(p.Out, output.EscapeText(line))
		if ended {
			p.EndLine()
		}
	}
}

// Heading says which job it is.
func (p *Page) Heading(job *summary.Job) {
	p.Field("Job", job.ID)
	p.origin(job)
	p.Field("Host", job.Host)
	p.Field("For", job.OnBehalfOf)
	thing := job.Thing()
	p.Field("Action", fmt.Sprint(job.Action, " ", cmp.Or(string(thing.Step), thing.Plain())))
	p.Field("Resource", thing.Address)
	p.Field("About", thing.Description)
	if job.State() == summary.Queued && !job.Time.IsZero() {
		p.Field("Queued", output.Time(job.Time))
	}
}

// origin keeps what a worker has verified apart from what the client has said.
func (p *Page) origin(job *summary.Job) {
	run := job.Run
	text := strings.TrimSpace(run.ID + " " + run.Operation)
	if claimed := summary.Who(schemas.Submitter{}, run); claimed != "" {
		text += ", by " + claimed
	}
	if run.Dir != "" {
		text += " in " + run.Dir
	}
	p.Field("Run", strings.TrimPrefix(text, ", "))
	if job.Submitter.Name != "" {
		p.Field("Key of", job.Submitter.Name+", verified by the worker")
	}
	p.Field("Actor", run.Actor)
	p.Field("Commit", run.Commit)
	p.Field("Labels", summary.LabelsText(run))
}

func (p *Page) claim(d *summary.Detail) {
	claimed := output.Time(d.Claimed)
	if d.Sudo {
		claimed += ", with sudo"
	}
	if schemas.SecrecyOf(d.Sensitive) == schemas.KeepNothing {
		claimed += "; sensitive, so no command and no output is kept"
	}
	p.Field("Claimed", claimed)
	spec, label := flatFields(d.Spec), "Spec"
	for _, name := range lists.Keys(spec) {
		p.Field(label, name+" = "+spec[name])
		label = ""
	}
}

func (p *Page) ending(d *summary.Detail) {
	if d.Sealed {
		p.Field("Sealed", "commands and output are encrypted; reading them takes the key in data_dir, or a current commands.xk in the --keys folder; see tfsystem keys commands --help")
	}
	p.Field("Result", d.Result())
	p.Output("Reason", d.Reason)
	p.Field("Withheld", d.Withheld)
	if d.State().Ended() && d.Duration > 0 {
		p.Field("Ended", output.Time(d.Time)+", after "+output.Duration(time.Duration(d.Duration)))
	} else if d.State().Ended() {
		p.Field("Ended", output.Time(d.Time))
	}
	if !d.Erased.IsZero() {
		p.Field("Erased", output.Time(d.Erased)+"; its commands, output and content are gone")
	}
	p.Field("Worker", d.Worker)
	p.Field("Machine", strings.TrimSpace(d.Machine.Address+" "+d.Machine.HostKey))
	p.states(flatFields(d.Before), flatFields(d.After))
}

func (p *Page) states(before, after map[string]string) {
	names := lists.Sorted(append(lists.Keys(before), lists.Keys(after)...))
	if len(names) == 0 {
		return
	}
	header := []string{"STATE", "BEFORE", "AFTER"}
	if len(after) == 0 {
		header = []string{"STATE", "FOUND"}
	}
	var rows [][]string
	for _, name := range names {
		rows = append(rows, []string{name, cmp.Or(before[name], "-"), cmp.Or(after[name], "-")}[:len(header)])
	}
	fmt.Fprintln(p.Out)
	p.Out.Rows(header, rows)
}

// flatFields returns the values in a JSON object, as JSON, by their paths such as ownership.mode.
func flatFields(object json.RawMessage) map[string]string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields) // What is not an object has no fields.
	flat := map[string]string{}
	for name, value := range fields {
		inner := flatFields(value)
		for path, text := range inner {
			flat[name+"."+path] = text
		}
		if len(inner) == 0 {
			flat[name] = output.ReadableJSON(value)
		}
	}
	return flat
}
