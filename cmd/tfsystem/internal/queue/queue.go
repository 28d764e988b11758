// Package queue opens the queue that a command works on. It is the one place where embedded and shared differ.
package queue

import (
	"context"
	"errors"
	"fmt"
	"os"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/worker"
)

// Queue is Embedded or Shared. Its String names it in messages.
type Queue interface {
	fmt.Stringer
	// OpenHistory opens a history that exists. The caller must Close it.
	OpenHistory(context.Context) (*history.Log, error)
	// CreateHistory is OpenHistory that starts a history if it can and there is none.
	CreateHistory(context.Context) (*history.Log, error)
	// CheckPrunable fails if it is not safe to delete from the open history now.
	CheckPrunable(context.Context, *history.Log) error
	// Connect returns a client whose jobs are a run of their own.
	Connect(context.Context) (client *broker.Client, disconnect func(), err error)
}

var (
	_ Queue = Embedded("")
	_ Queue = Shared{}
)

// Shared is a queue on brokers, with workers of its own.
type Shared struct {
	Remote broker.Remote
	// CommandKeys, if set, is a folder whose keys open commands and output in the history.
	CommandKeys keys.Folder
}

func (s Shared) String() string { return "the queue at " + s.Remote.String() }

func (s Shared) OpenHistory(ctx context.Context) (*history.Log, error) {
	log, err := history.Connect(ctx, s.Remote)
	if err != nil || s.CommandKeys == "" {
		return log, err
	}
	if err := log.OpenCommands(s.CommandKeys); err != nil {
		log.Close()
		return nil, err
	}
	return log, nil
}

func (s Shared) CreateHistory(ctx context.Context) (*history.Log, error) { return s.OpenHistory(ctx) }

func (Shared) CheckPrunable(context.Context, *history.Log) error { return nil }

func (s Shared) Connect(ctx context.Context) (*broker.Client, func(), error) {
	client, err := s.Remote.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	client.BeginRun()
	return client, client.Close, nil
}

// Embedded is a provider's data_dir. This process is the broker and the worker of its jobs.
type Embedded string

func (e Embedded) String() string { return string(e) }

func (e Embedded) OpenHistory(context.Context) (*history.Log, error) {
	log, err := history.Open(string(e))
	return log, ExplainNoHistory(err)
}

// ExplainNoHistory adds the way out to history.ErrNoHistory.
func ExplainNoHistory(err error) error {
	if errors.Is(err, history.ErrNoHistory) {
		return fmt.Errorf("%w; run this where you ran terraform, or pass --data-dir or --server", err)
	}
	return err
}

func (e Embedded) CreateHistory(context.Context) (*history.Log, error) {
	return history.Create(string(e))
}

// CheckPrunable refuses while a provider runs, whose jobs the prune cannot take into account.
func (e Embedded) CheckPrunable(ctx context.Context, log *history.Log) error {
	providers, err := log.Workers(ctx)
	if err == nil && len(providers) > 0 {
		err = fmt.Errorf("%s is in use by a plan or an apply; prune it when that has ended", e)
	}
	return err
}

func (e Embedded) Connect(ctx context.Context) (*broker.Client, func(), error) {
	node, err := embedded.Open(ctx, string(e))
	if err != nil {
		return nil, nil, err
	}
	// The worker outlives a Ctrl-C, to record how the canceled jobs ended.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := worker.Run(working, node.Queue(), all.Kinds()); err != nil {
			fmt.Fprintln(os.Stderr, "tfsystem: the embedded worker failed:", err)
			_ = node.Close() // That fails the jobs, which would otherwise wait for ever.
		}
	}()
	node.Client().BeginRun()
	return node.Client(), func() {
		stop()
		<-done
		if err := node.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "tfsystem: closing the embedded history:", err)
		}
	}, nil
}
