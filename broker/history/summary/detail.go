package summary

import (
	"encoding/json"
	"time"
	"unicode/utf8"

	"terraform.local/tfsystem/schemas"
)

// Detail is all that the history holds of one job, but its output.
type Detail struct {
	Job
	Claimed   time.Time `json:"claimed,omitzero"`
	Sudo      bool      `json:"sudo,omitempty"`
	Sensitive *bool     `json:"sensitive,omitempty"`
	// Sealed says that there are commands or output which the reader has no key to.
	Sealed  bool            `json:"sealed,omitempty"`
	Machine schemas.Machine `json:"machine,omitzero"`
	Spec    json.RawMessage `json:"spec,omitempty"`
	Before  json.RawMessage `json:"before,omitempty"`
	After   json.RawMessage `json:"after,omitempty"`
	// Reason is what a program said of the failure. Withheld is a sentence that says why the reader does not get that.
	Reason   string `json:"reason,omitempty"`
	Withheld string `json:"withheld,omitempty"`

	transcript transcript
}

var withheldTexts = map[schemas.Withheld]string{
	schemas.WithheldSensitive: "The job is sensitive, so what the host said went only to Terraform.",
	schemas.WithheldWriteOnly: "What the host said may quote a write-only value, so it went only to Terraform.",
	schemas.WithheldHostText:  "What the host said may quote its files, and secrets in them, so it went only to Terraform.",
}

func withheld(outcome *schemas.Outcome) string {
	if outcome.SealedReason != nil {
		return "What the host said may quote the content, so reading it takes the pool's key: that in data_dir, or --keys keys/worker."
	}
	return withheldTexts[outcome.Withheld]
}

// Add takes the job's next event, and returns the output in it that is new.
func (d *Detail) Add(event *schemas.Event) (output string) {
	d.Sealed = d.Sealed || event.HoldsSealedCommands()
	switch {
	case event.Claim != nil:
		d.Claimed, d.Spec, d.Sudo, d.Sensitive = event.Time, event.Claim.Spec, event.Claim.Sudo, event.Claim.Sensitive
	case event.Outcome != nil:
		address := d.Address
		d.Job, d.Machine, d.Before, d.After = OfEvent(event), event.Outcome.Machine, event.Outcome.Before, event.Outcome.After
		d.Address, d.Reason, d.Withheld = address, event.Outcome.Reason, withheld(event.Outcome)
	case event.Output != nil:
		if d.transcript == nil {
			d.transcript = transcript{}
		}
		return d.transcript.add(event.Output)
	}
	return ""
}

// transcript remembers how far each stream of one job's output has come.
type transcript map[schemas.Stream]int64

// add returns the part of a piece that is new. A worker that takes a job over records its output again, cut in other places.
func (t transcript) add(piece *schemas.Output) (fresh string) {
	seen, at := t[piece.Stream], piece.Offset
	for i, r := range piece.Text {
		if at >= seen && fresh == "" {
			fresh = piece.Text[i:]
		}
		// U+FFFD most often stands for one byte that was not UTF-8, and to count too few loses nothing new.
		at++
		if r != utf8.RuneError {
			at += int64(utf8.RuneLen(r) - 1)
		}
	}
	t[piece.Stream] = max(seen, at)
	return fresh
}
