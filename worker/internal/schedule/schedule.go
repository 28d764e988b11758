// Package schedule decides when each job runs.
//
// Every host has a lane of its own, and no lane ever waits for another, so a
// slow or dead host delays only its own jobs. A job that waits costs no goroutine.
package schedule

import (
	"container/list"
	"context"
	"sync"
)

// Limits bound the jobs that run at once on one host. Between Least and Most,
// each busy host gets an equal share of Total.
type Limits struct{ Least, Most, Total int }

// Task is a job to run.
type Task struct {
	Host string
	// Thing, if set, makes the host's tasks for it run one at a time, in the order they came.
	Thing string
	// Run is called exactly once. If the task's context ends while it waits, Run
	// is called at once, outside all limits, and must not touch the host.
	Run func()
}

// Scheduler runs tasks. It is safe for concurrent use.
type Scheduler struct {
	limits     Limits
	unfinished sync.WaitGroup

	mu    sync.Mutex
	lanes map[string]*lane
}

// lane holds the unfinished tasks of one host.
type lane struct {
	running int
	// ready lists the tasks that wait only for room.
	ready list.List
	// behind has an entry for each thing with a ready or running task, and lists the tasks that follow it.
	behind map[string]*list.List
}

type entry struct {
	Task
	lane    *lane
	unwatch func() bool
	// The entry is at place in queue, which is nil once it has left.
	queue *list.List
	place *list.Element
}

func (e *entry) join(queue *list.List) { e.queue, e.place = queue, queue.PushBack(e) }

func (e *entry) leave() {
	e.queue.Remove(e.place)
	e.queue = nil
}

func first(queue *list.List) *entry { return queue.Front().Value.(*entry) }

// New returns a scheduler with nothing to do.
func New(limits Limits) *Scheduler { return &Scheduler{limits: limits, lanes: map[string]*lane{}} }

// Add queues a task and returns at once.
func (s *Scheduler) Add(ctx context.Context, task Task) {
	s.unfinished.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lanes[task.Host]
	if l == nil {
		l = &lane{behind: map[string]*list.List{}}
		s.lanes[task.Host] = l
	}
	e := &entry{Task: task, lane: l}
	if followers := l.behind[task.Thing]; followers != nil {
		e.join(followers)
	} else {
		e.join(&l.ready)
		if task.Thing != "" {
			l.behind[task.Thing] = list.New()
		}
	}
	s.advance(task.Host, l)
	if e.queue != nil {
		e.unwatch = context.AfterFunc(ctx, func() { s.evict(e) })
	}
}

// Wait returns when every task has ended. No Add may run alongside it.
func (s *Scheduler) Wait() { s.unfinished.Wait() }

// advance starts what a lane has room for, and forgets a lane with nothing left.
func (s *Scheduler) advance(host string, l *lane) {
	room := min(max(s.limits.Total/len(s.lanes), s.limits.Least), s.limits.Most)
	for l.running < room && l.ready.Len() > 0 {
		e := first(&l.ready)
		e.leave()
		if e.unwatch != nil {
			e.unwatch()
		}
		l.running++
		go s.run(e)
	}
	if l.running == 0 {
		delete(s.lanes, host)
	}
}

func (s *Scheduler) run(e *entry) {
	defer s.unfinished.Done()
	e.Run()
	s.mu.Lock()
	defer s.mu.Unlock()
	e.lane.running--
	e.lane.handOn(e.Thing)
	s.advance(e.Host, e.lane)
}

// handOn readies the next task for a thing.
func (l *lane) handOn(thing string) {
	followers := l.behind[thing]
	if followers == nil || followers.Len() == 0 {
		delete(l.behind, thing)
		return
	}
	next := first(followers)
	next.leave()
	next.join(&l.ready)
}

// evict lets a canceled task end without waiting for its turn.
func (s *Scheduler) evict(e *entry) {
	s.mu.Lock()
	queue := e.queue
	if queue != nil {
		e.leave()
	}
	if queue == &e.lane.ready {
		e.lane.handOn(e.Thing)
	}
	s.mu.Unlock()
	if queue != nil {
		defer s.unfinished.Done()
		e.Run()
	}
}
