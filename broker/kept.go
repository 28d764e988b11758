package broker

import (
	"errors"

	"terraform.local/tfsystem/schemas"
)

// OpenKept opens the spec of a claim that travels inside another spec. No signature covers it there, so it takes only what the pool sealed itself.
func (q *Queue) OpenKept(box *schemas.Sealed, amendment schemas.Fields) ([]byte, error) {
	if box == nil || box.Object != "" || box.Sender != box.Recipient {
		return nil, errors.New("it is no spec from the history")
	}
	encoded, err := q.unseal(box)
	if err != nil {
		return nil, err
	}
	return amend(encoded, amendment)
}
