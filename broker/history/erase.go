package history

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// An eraser is the part of one erase that differs between an embedded history and a shared one.
type eraser interface {
	// survey passes on every event as it is stored. It changes nothing.
	survey(ctx context.Context, each func(Entry) error) error
	// erase returns the places that it has cleared, also if it fails.
	erase(ctx context.Context, plan *ErasePlan) (cleared []string, err error)
}

// ErasePlan is what an erase does to a history.
type ErasePlan struct {
	// Jobs counts the chosen jobs that it erases, and ErasedBefore those that have been erased already.
	Jobs, ErasedBefore int
	// Reads counts the other jobs that it erases, since they have read the same things.
	Reads int
	// Unfinished are chosen jobs that are still in the queue, and are left out.
	Unfinished []JobName
	// Copies are the jobs that stay, and hold some of the same.
	Copies []Copy

	eraser eraser
	began  time.Time
	// targets are the jobs of this erase, the reads first. earlier are those of other erases.
	targets, earlier []*storedJob
	// holders has the jobs that stay by the digests of their marks, and needed has their content.
	holders map[string][]*storedJob
	needed  map[string]bool
	aliases map[string]string
	// busySessions have jobs in the queue.
	busySessions map[string]bool
}

// Copy is a job that holds some of what an erased one did.
type Copy struct {
	JobName
	Kind, Key string
	// Same names the fields of its spec that are equal, as far as that is known.
	Same []string
}

// maxSharedWith bounds what an erased event notes of the copies, so that a second erase can tell of them too.
const maxSharedWith = 10

// PlanErase reads the whole history to learn what erasing some jobs takes. It changes nothing.
func (l *Log) PlanErase(ctx context.Context, chosen []JobName) (*ErasePlan, error) {
	p := &ErasePlan{
		eraser: l.source.newEraser(), began: time.Now().UTC(),
		holders: map[string][]*storedJob{}, needed: map[string]bool{}, aliases: map[string]string{}, busySessions: map[string]bool{},
	}
	// The queue comes first: a chosen job that has left it has all its events.
	queued := map[JobName]bool{}
	err := l.Queued(ctx, Filter{}, func(job *schemas.Job) error {
		queued[JobName{job.ID, job.Target.Host, job.Run.ID}], p.busySessions[wire.Token(job.Session)] = true, true
		return nil
	})
	if err != nil {
		return nil, err
	}
	all := survey{byName: map[JobName]*storedJob{}}
	if err := p.eraser.survey(ctx, all.add); err != nil {
		return nil, err
	}
	picked := map[*storedJob]bool{}
	for _, name := range chosen {
		if queued[name] {
			p.Unfinished = append(p.Unfinished, name)
		} else if job := all.byName[name]; job != nil {
			picked[job] = true
		}
	}
	p.sortOut(all.jobs, picked, queued)
	p.findCopies(all.jobs)
	p.nameAliases()
	return p, nil
}

// sortOut parts the jobs into the targets and those that stay. It finishes any erase that was cut short, whatever that chose.
func (p *ErasePlan) sortOut(jobs []*storedJob, picked map[*storedJob]bool, queued map[JobName]bool) {
	things := map[thingName]bool{}
	for job := range picked {
		for _, thing := range job.things() {
			things[thing] = true
		}
	}
	var reads, rest []*storedJob
	for _, job := range jobs {
		switch {
		case picked[job] && job.hasIntact:
			rest = append(rest, job)
			p.Jobs++
		case picked[job]:
			rest = append(rest, job)
			p.ErasedBefore++
		case job.hasErased && job.hasIntact:
			rest = append(rest, job)
		case job.hasErased:
			p.earlier = append(p.earlier, job)
		case job.isRead && job.hasOutcome && !queued[job.JobName] && slices.ContainsFunc(job.things(), func(t thingName) bool { return things[t] }):
			reads = append(reads, job)
		default:
			p.needed[job.object], job.stays = true, true
			for _, m := range job.marks {
				p.holders[m.digest] = append(p.holders[m.digest], job)
			}
		}
	}
	p.Reads, p.targets = len(reads), slices.Concat(reads, rest)
}

// isDue reports whether a job that does not stay has events to replace. One that was erased keeps a digest only while a job that stays has it too.
func (p *ErasePlan) isDue(job *storedJob) bool {
	return job.hasIntact || slices.ContainsFunc(job.marks, func(m mark) bool { return p.holders[m.digest] == nil })
}

// findCopies lists the jobs that stay and have a mark of a target's, or had one when that was first erased.
func (p *ErasePlan) findCopies(jobs []*storedJob) {
	digests, noted := map[string]bool{}, map[string]bool{}
	for _, target := range p.targets {
		maps.Copy(noted, lists.Set(target.sharedWith))
		for _, m := range target.marks {
			digests[m.digest] = true
			for _, holder := range p.holders[m.digest][:min(len(p.holders[m.digest]), maxSharedWith)] {
				if len(target.sharedWith) < maxSharedWith && !slices.Contains(target.sharedWith, holder.ID) {
					target.sharedWith = append(target.sharedWith, holder.ID)
				}
			}
		}
	}
	for _, job := range jobs {
		var same []string
		for _, m := range job.marks {
			if digests[m.digest] {
				same = append(same, m.field)
			}
		}
		if job.stays && (same != nil || noted[job.ID]) {
			if fields := lists.Without(same, []string{digestOnly}); fields != nil {
				same = fields
			}
			p.Copies = append(p.Copies, Copy{job.JobName, job.kind, job.key, lists.Sorted(same)})
		}
	}
}

// nameAliases gives a name to each digest that must go. The jobs that were about one thing then still are.
func (p *ErasePlan) nameAliases() {
	for _, job := range slices.Concat(p.targets, p.earlier) {
		for _, m := range job.marks {
			if p.holders[m.digest] == nil {
				p.aliases[m.digest] = "erased-" + wire.NewID()
			}
		}
	}
}

// Apply erases the jobs, and then all that was deleted earlier too. It returns the places that hold none of their bytes now: the data_dir,
// or a shared queue's nodes. Unless it fails, those are all. It is safe to repeat from a new plan, and on a shared queue takes the broker's key.
func (p *ErasePlan) Apply(ctx context.Context) (cleared []string, err error) {
	return p.eraser.erase(ctx, p)
}

// replacement returns what is to be stored in the place of an event of a job that does not stay, or nil for nothing.
func (p *ErasePlan) replacement(event *schemas.Event, job *storedJob) ([]byte, error) {
	if !hasStandIn(event.Type) {
		return nil, nil
	}
	return json.Marshal(standIn(*event, schemas.Erasure{Time: p.began, SharedWith: job.sharedWith}, func(name string) string {
		return keyedDigest.ReplaceAllStringFunc(name, func(digest string) string {
			if p.holders[digest] != nil {
				return digest
			}
			return cmp.Or(p.aliases[digest], "erased")
		})
	}))
}
