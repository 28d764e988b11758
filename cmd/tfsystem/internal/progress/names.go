package progress

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/address"
	"terraform.local/tfsystem/schemas"
)

// stateTimeout is how long a display waits for the state. One that takes longer gives its names to a later frame.
const stateTimeout = 200 * time.Millisecond

// Thing is a summary.Thing as people are shown it. The zero Thing is that of bookkeeping.
type Thing struct {
	// ID is the same in all runs, whatever the name.
	ID         string              `json:"id"`
	Name       string              `json:"name"`
	Plain      string              `json:"plain"`
	Key        string              `json:"key,omitempty"`
	ResourceID string              `json:"resource,omitempty"`
	Step       schemas.RolloutStep `json:"step,omitempty"`
}

func idOf(thing summary.Thing) string {
	identity := thing.Identity()
	return strings.Trim(identity.ResourceID+identity.Plain()+":"+string(identity.Step), ":")
}

// thingOf is the zero Thing for bookkeeping, which is about no resource.
func thingOf(job *summary.Job) summary.Thing {
	if job.IsBookkeeping() {
		return summary.Thing{}
	}
	return job.Thing()
}

// names has the addresses that a state has shown so far. Only learn waits for that, so the rest may be called under a lock.
type names struct {
	book    *address.Book
	asking  singleflight.Group
	address sync.Map
}

func (n *names) addressOf(resourceID string) string {
	known, _ := n.address.Load(resourceID)
	found, _ := known.(string)
	return found
}

// learn looks up the resources that have no address yet.
func (n *names) learn(resourceIDs []string) {
	unknown := slices.DeleteFunc(slices.Clone(resourceIDs), func(id string) bool { return id == "" || n.addressOf(id) != "" })
	if len(unknown) == 0 {
		return
	}
	learnt := n.asking.DoChan("", func() (any, error) {
		for _, id := range unknown {
			if found := n.book.Name(summary.Thing{ResourceID: id}).Address; found != "" {
				n.address.Store(id, found)
			}
		}
		return nil, nil
	})
	select {
	case <-learnt:
	case <-time.After(stateTimeout):
	}
}

func (n *names) of(thing summary.Thing) Thing { return shown(thing, n.addressOf(thing.ResourceID)) }

// instanceKey is the key of count or for_each in an address.
var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// ofAll names a thing that stands for several resources by their block, if they are all of one.
func (n *names) ofAll(thing summary.Thing, resourceIDs []string) Thing {
	if len(resourceIDs) < 2 {
		return n.of(thing)
	}
	block := func(id string) string { return instanceKey.ReplaceAllString(n.addressOf(id), "") }
	first := block(resourceIDs[0])
	if slices.ContainsFunc(resourceIDs, func(id string) bool { return block(id) != first }) {
		first = ""
	}
	return shown(thing, first)
}

func shown(thing summary.Thing, address string) Thing {
	thing.Address = address
	return Thing{ID: idOf(thing), Name: thing.String(), Plain: thing.Plain(), Key: thing.Key, ResourceID: thing.ResourceID, Step: thing.Step}
}

// Person is who submitted a job.
type Person struct {
	Name string `json:"name"`
	// Verified says that a worker has checked the key of that name. Otherwise it is what the client says of itself.
	Verified bool `json:"verified"`
}

func personOf(submitter schemas.Submitter, run schemas.Run) Person {
	return Person{Name: summary.Who(submitter, run), Verified: submitter.Name != ""}
}
