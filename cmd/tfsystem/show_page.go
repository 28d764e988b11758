package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

// jobPage prints one job for people, as its parts come. Like a listing, it lets no control character through.
type jobPage struct {
	out io.Writer
	err error
	// open is the stream whose last line has not ended.
	open schemas.Stream
}

func newJobPage(out io.Writer) *jobPage { return &jobPage{out: out} }

func (p *jobPage) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

func margin[Label ~string](label Label) string {
	return fmt.Sprintf("%-9s", escapeUnprintable(string(label), goEscape))
}

func (p *jobPage) endLine() {
	if p.open != "" {
		p.open = ""
		p.write("\n")
	}
}

// field prints nothing for an empty value.
func (p *jobPage) field(label, value string) {
	if value != "" {
		p.endLine()
		p.write(margin(label) + escapeUnprintable(value, goEscape) + "\n")
	}
}

// output puts the stream's name before each line, so that a host cannot pass its text off as ours.
func (p *jobPage) output(stream schemas.Stream, text string) {
	keepTabs := func(r rune) string {
		if r == '\t' {
			return "\t"
		}
		return goEscape(r)
	}
	for line := range strings.Lines(text) {
		if p.open != stream {
			p.endLine()
			p.write(margin(stream))
			p.open = stream
		}
		line, ended := strings.CutSuffix(line, "\n")
		if ended {
			line = strings.TrimSuffix(line, "\r")
		}
		if p.write(escapeUnprintable(line, keepTabs)); ended {
			p.endLine()
		}
	}
}

func (p *jobPage) heading(job summary.Job) {
	p.field("Job", job.ID)
	if run := job.Run; run.Dir != "" {
		p.field("Run", fmt.Sprintf("%s, by %s in %s", run.ID, runner(run), run.Dir))
	} else {
		p.field("Run", strings.TrimSpace(run.ID+" "+runner(run)))
	}
	p.field("Host", job.Host)
	p.field("Action", string(job.Action)+" "+jobThing(job))
	if job.Status == summary.Queued && !job.Time.IsZero() {
		p.field("Queued", clock(job.Time))
	}
}

func (p *jobPage) claim(d *jobDetail) {
	claimed := clock(d.Claimed)
	if d.Sudo {
		claimed += ", with sudo"
	}
	if schemas.SecrecyOf(d.Sensitive) == schemas.KeepNothing {
		claimed += "; sensitive, so no command and no output is kept"
	}
	p.field("Claimed", claimed)
	spec, label := flatFields(d.Spec), "Spec"
	for _, name := range slices.Sorted(maps.Keys(spec)) {
		p.field(label, name+" = "+spec[name])
		label = ""
	}
}

func (p *jobPage) ending(d *jobDetail) {
	if d.Sealed {
		p.field("Sealed", "commands and output open with the key in data_dir, or a current commands.xk in the --keys folder; see tfsystem keys commands --help")
	}
	p.field("Result", jobResult(d.Job))
	if d.Ended() && d.Duration > 0 {
		p.field("Ended", clock(d.Time)+", after "+took(time.Duration(d.Duration)))
	} else if d.Ended() {
		p.field("Ended", clock(d.Time))
	}
	p.field("Worker", d.Worker)
	p.field("Machine", strings.TrimSpace(d.Machine.Address+" "+d.Machine.HostKey))
	p.states(flatFields(d.Before), flatFields(d.After))
}

func (p *jobPage) states(before, after map[string]string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	if len(names) == 0 {
		return
	}
	p.write("\n")
	table := newListing(p.out, false)
	if table.header = []string{"STATE", "BEFORE", "AFTER"}; len(after) == 0 {
		table.header = []string{"STATE", "FOUND"}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		row := []string{name, cmp.Or(before[name], "-"), cmp.Or(after[name], "-")}
		p.err = cmp.Or(p.err, table.add(nil, row[:len(table.header)]))
	}
	p.err = cmp.Or(p.err, table.flush())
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
			flat[name] = unescapeHTML(value)
		}
	}
	return flat
}

// unescapeHTML undoes what encoding/json makes of the <, > and & in a command line.
func unescapeHTML(value json.RawMessage) string {
	return strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(value))
}
