package broker

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"

	"terraform.local/tfsystem/schemas"
)

// signatureHeader ties the boxes of a job to the rest of it. Without it, whoever can
// read and submit jobs could have another's password sent to a host of their own.
const signatureHeader = "Tfsystem-Signature"

func (k *xkey) sign(job []byte, peer string) (string, error) {
	shared, err := k.sharedWith(peer)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, shared[:])
	mac.Write(job)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)), nil
}

// checkSignature passes a box that the pool sealed itself, which is a claim's, being replayed.
func (q *Queue) checkSignature(job *schemas.Job, data []byte, signature string) error {
	boxes := []*schemas.Sealed{job.SealedSpec, job.SealedAccess, job.SealedResource}
	if job.Attachment != nil {
		boxes = append(boxes, &job.Attachment.Key)
	}
	var checked *schemas.Sealed
	for _, box := range boxes {
		if box == nil || checked != nil && box.Sender == checked.Sender && box.Recipient == checked.Recipient {
			continue
		}
		key := q.ring[box.Recipient]
		if key == nil || box == job.SealedSpec && box.Sender == key.public {
			continue // One that no key opens is refused when it is needed.
		}
		if want, err := key.sign(data, box.Sender); err != nil || !hmac.Equal([]byte(want), []byte(signature)) {
			return errors.New("it has sealed parts, but not their sender's signature; use tfsystem submit")
		}
		checked = box
	}
	return nil
}
