package broker

import (
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// keepReason gives an outcome what validate said when it refused a file, or else why the history lacks a failure's detail.
// It may quote any of the file, so it is sealed as content is, and kept only where the job has brought all of that.
func (d *Delivery) keepReason(outcome *schemas.Outcome, failure *schemas.Failure) {
	if failure.Detail == "" || d.opened == nil {
		return
	}
	_, isCommand := d.opened.spec.(schemas.Discreet)
	file, isFile := d.opened.spec.(kinds.File)
	switch {
	case d.Secrecy() == schemas.KeepNothing:
		outcome.Withheld = schemas.WithheldSensitive
	case d.opened.writeOnly:
		outcome.Withheld = schemas.WithheldWriteOnly
	case isCommand: // The detail is the end of its output.
	case failure.Code != schemas.CodeRejected || !isFile || file.RemoteSource != "":
		outcome.Withheld = schemas.WithheldHostText
	default:
		outcome.SealedReason = d.queue.keys.Load().pool.SealToSelf([]byte(failure.Detail))
	}
}
