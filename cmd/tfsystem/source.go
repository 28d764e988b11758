package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/worker"
)

const defaultDataDir = ".tfsystem"

// source holds the flags that choose between the embedded history and a shared queue.
type source struct {
	// role is the one whose keys the help suggests; by default, the auditor.
	role keys.Role

	dataDir    string
	connection connection
}

func (s *source) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&s.dataDir, "data-dir", "", "the provider's data_dir `folder` (default "+defaultDataDir+", unless a server is named)")
	s.connection.addFlags(command, cmp.Or(s.role, keys.Auditor))
}

// shared reports whether a shared queue is meant. --data-dir outranks the environment.
func (s source) shared() bool {
	return s.connection != connection{} || s.dataDir == "" && os.Getenv(broker.URLVariable) != ""
}

func (s source) folder() string { return cmp.Or(s.dataDir, defaultDataDir) }

func (s source) remote() (broker.Remote, error) {
	if s.dataDir != "" {
		return broker.Remote{}, errors.New("--data-dir names an embedded history, so it does not go with the flags of a shared queue")
	}
	return s.connection.remote()
}

// String names the history in messages.
func (s source) String() string {
	if !s.shared() {
		return s.folder()
	}
	remote, _ := s.connection.remote()
	return "the queue at " + remote.String()
}

// openLog opens the history. The caller must Close it.
func (s source) openLog(ctx context.Context) (*history.Log, error) {
	if !s.shared() {
		log, err := history.Open(s.folder())
		return log, explainNoHistory(err)
	}
	remote, err := s.remote()
	if err != nil {
		return nil, err
	}
	log, err := history.Connect(ctx, remote)
	if err != nil || remote.Keys == "" {
		return log, err
	}
	if err := log.OpenCommands(remote.Keys); err != nil {
		log.Close()
		return nil, err
	}
	return log, nil
}

func explainNoHistory(err error) error {
	if errors.Is(err, history.ErrNoHistory) {
		return fmt.Errorf("%w; run this where you ran terraform, or pass --data-dir or --server", err)
	}
	return err
}

// connect returns a client whose jobs are a run of their own. Without a shared queue, this process carries them out.
func (s source) connect(ctx context.Context) (client *broker.Client, disconnect func(), err error) {
	if s.shared() {
		client, disconnect, err = s.connectShared(ctx)
	} else {
		client, disconnect, err = embed(ctx, s.folder())
	}
	if err == nil {
		client.BeginRun()
	}
	return client, disconnect, err
}

func (s source) connectShared(ctx context.Context) (*broker.Client, func(), error) {
	remote, err := s.remote()
	if err != nil {
		return nil, nil, err
	}
	client, err := remote.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	return client, client.Close, nil
}

func embed(ctx context.Context, dataDir string) (*broker.Client, func(), error) {
	embedded, err := embedded.Open(ctx, dataDir)
	if err != nil {
		return nil, nil, err
	}
	// The worker outlives a Ctrl-C, to say how the canceled jobs ended.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := worker.Run(working, embedded.Queue(), all.Kinds()); err != nil {
			fmt.Fprintln(os.Stderr, "tfsystem: the embedded worker failed:", err)
			_ = embedded.Close() // That fails the jobs, which would otherwise wait for ever.
		}
	}()
	return embedded.Client(), func() {
		stop()
		<-done
		if err := embedded.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "tfsystem: closing the embedded history:", err)
		}
	}, nil
}
