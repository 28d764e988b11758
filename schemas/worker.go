package schemas

import (
	"errors"
	"regexp"
	"time"
)

// Worker is what a worker of a shared queue says of itself, twice a second.
type Worker struct {
	ID      string    `json:"id"`
	Pool    string    `json:"pool"`
	Release string    `json:"release,omitempty"`
	Started time.Time `json:"started"`
	// Keys are the public halves of the pool keys that it has, newest first.
	Keys []string `json:"keys"`
	// InTouch says that JetStream has answered it in the last seconds. It starts no job otherwise.
	InTouch bool `json:"in_touch"`
	// Draining says that it is handing its hosts over.
	Draining   bool `json:"draining,omitempty"`
	Partitions int  `json:"partitions"`
	Running    int  `json:"running"`
	Waiting    int  `json:"waiting"`
}

var poolName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// CheckPool accepts the name of a pool of workers.
func CheckPool(name string) error {
	if !poolName.MatchString(name) {
		return errors.New("must be 1 to 64 letters, digits, dots, dashes and underscores")
	}
	return nil
}
