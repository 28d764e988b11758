// Package schedule decides when each job runs.
//
// Every host has a queue of its own, and no queue ever waits for another, so a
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
	// Key, if set, makes the host's tasks for it run one at a time, in the order they came.
	Key string
	// Group, if set, lets the task run beside the ones just before it that have the same Key and Group.
	Group string
	// Run is called exactly once. If the task's context ends while it waits, Run
	// is called at once, outside all limits, and must not touch the host.
	Run func()
}

// Scheduler runs tasks. It is safe for concurrent use.
type Scheduler struct {
	limits     Limits
	unfinished sync.WaitGroup

	mu    sync.Mutex
	hosts map[string]*hostQueue
}

// hostQueue holds the unfinished tasks of one host.
type hostQueue struct {
	running int
	// ready lists the tasks that wait only for room.
	ready list.List
	// keys has an entry for each key with a ready or running task.
	keys map[string]*keyQueue
}

// maxGroup leaves room for the tasks of other keys.
const maxGroup = 32

// keyQueue has the group and the number of a key's tasks that are ready or running, and lists those that follow.
type keyQueue struct {
	group     string
	admitted  int
	followers list.List
}

type entry struct {
	Task
	host    *hostQueue
	unwatch func() bool
	// The entry is at element in queue, which is nil once it has left.
	queue   *list.List
	element *list.Element
}

func (e *entry) enqueue(queue *list.List) { e.queue, e.element = queue, queue.PushBack(e) }

func (e *entry) dequeue() {
	e.queue.Remove(e.element)
	e.queue = nil
}

func first(queue *list.List) *entry { return queue.Front().Value.(*entry) }

// New returns a scheduler with nothing to do.
func New(limits Limits) *Scheduler { return &Scheduler{limits: limits, hosts: map[string]*hostQueue{}} }

// Add queues a task and returns at once.
func (s *Scheduler) Add(ctx context.Context, task Task) {
	s.unfinished.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.hosts[task.Host]
	if l == nil {
		l = &hostQueue{keys: map[string]*keyQueue{}}
		s.hosts[task.Host] = l
	}
	e := &entry{Task: task, host: l}
	if task.Key == "" {
		e.enqueue(&l.ready)
	} else {
		if l.keys[task.Key] == nil {
			l.keys[task.Key] = &keyQueue{}
		}
		e.enqueue(&l.keys[task.Key].followers)
		l.admit(task.Key)
	}
	s.advance(task.Host, l)
	if e.queue != nil {
		e.unwatch = context.AfterFunc(ctx, func() { s.evict(e) })
	}
}

// Wait returns when every task has ended. No Add may run alongside it.
func (s *Scheduler) Wait() { s.unfinished.Wait() }

// advance starts what a queue has room for, and forgets a queue with nothing left.
func (s *Scheduler) advance(host string, l *hostQueue) {
	room := min(max(s.limits.Total/len(s.hosts), s.limits.Least), s.limits.Most)
	for l.running < room && l.ready.Len() > 0 {
		e := first(&l.ready)
		e.dequeue()
		if e.unwatch != nil {
			e.unwatch()
		}
		l.running++
		go s.run(e)
	}
	if l.running == 0 {
		delete(s.hosts, host)
	}
}

func (s *Scheduler) run(e *entry) {
	defer s.unfinished.Done()
	GrowStack()
	e.Run()
	s.mu.Lock()
	defer s.mu.Unlock()
	e.host.running--
	e.host.readyNext(e.Key)
	s.advance(e.Host, e.host)
}

// readyNext follows the end of a task for a key.
func (l *hostQueue) readyNext(key string) {
	if key != "" {
		l.keys[key].admitted--
		l.admit(key)
	}
}

// admit readies the tasks for a key whose turn has come.
func (l *hostQueue) admit(key string) {
	k := l.keys[key]
	for k.followers.Len() > 0 {
		next := first(&k.followers)
		if k.admitted > 0 && (next.Group == "" || next.Group != k.group || k.admitted == maxGroup) {
			return
		}
		next.dequeue()
		next.enqueue(&l.ready)
		k.group = next.Group
		k.admitted++
	}
	if k.admitted == 0 {
		delete(l.keys, key)
	}
}

// evict lets a canceled task end without waiting for its turn.
func (s *Scheduler) evict(e *entry) {
	s.mu.Lock()
	queue := e.queue
	if queue != nil {
		e.dequeue()
	}
	if queue == &e.host.ready {
		e.host.readyNext(e.Key)
	} else if queue != nil {
		e.host.admit(e.Key) // It may have parted a group.
	}
	if queue != nil {
		s.advance(e.Host, e.host)
	}
	s.mu.Unlock()
	if queue != nil {
		defer s.unfinished.Done()
		e.Run()
	}
}
