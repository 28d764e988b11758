// Package queue opens the queue that a program works on, and its history. It is the one place in cmd where embedded and shared differ.
package queue

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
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
	// Client opens one that submits jobs.
	Client(*Clients) (*broker.Client, error)
}

// Shared is a queue on brokers, with workers of its own.
type Shared struct{ Remote broker.Remote }

func (s Shared) String() string { return "the queue at " + s.Remote.String() }

// OpenHistory decrypts commands and output, if the folder of keys has the key to them.
func (s Shared) OpenHistory(ctx context.Context) (*history.Log, error) {
	log, err := history.Connect(ctx, s.Remote)
	if err != nil || s.Remote.Keys == "" {
		return log, err
	}
	if err := log.OpenCommands(s.Remote.Keys); err != nil {
		log.Close()
		return nil, err
	}
	return log, nil
}

func (s Shared) CreateHistory(ctx context.Context) (*history.Log, error) { return s.OpenHistory(ctx) }

func (Shared) CheckPrunable(context.Context, *history.Log) error { return nil }

func (s Shared) Client(clients *Clients) (*broker.Client, error) { return clients.Connect(s.Remote) }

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

func (e Embedded) Client(clients *Clients) (*broker.Client, error) { return clients.Embed(string(e)) }
