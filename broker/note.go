package broker

import "terraform.local/tfsystem/schemas"

// withoutNotes ends each note at once, and passes on the other jobs. A note concerns no host, so the worker never sees it.
func withoutNotes(take func(*Delivery)) func(*Delivery) {
	return func(d *Delivery) {
		if d.Job.Kind == schemas.NoteKind {
			go d.Finish(Ending{})
		} else {
			take(d)
		}
	}
}
