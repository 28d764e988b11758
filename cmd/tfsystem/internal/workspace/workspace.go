// Package workspace reaches hosts and the history as the provider block of the root module in the current folder says.
package workspace

import (
	"context"
	"os"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/provider"
)

// Workspace is the root module in the current folder.
type Workspace struct {
	Root *module.Module
	// Settings are the attributes of its provider block.
	Settings map[string]any

	operation string
}

// Options say how to read a workspace.
type Options struct {
	Engine engine.Options
	// Queue, if set, overrides that of the provider block.
	Queue queue.Queue
	// Operation is the command at work, which the history notes of its run.
	Operation string
}

// Load needs an engine only for a provider block that is not all literals. If attributes are named, it evaluates no others.
func (o Options) Load(ctx context.Context, only ...string) (*Workspace, error) {
	e, noEngine := o.Engine.Find()
	root, err := module.Load(".", noEngine != nil || e.ReadsTofuFiles())
	if err != nil {
		return nil, err
	}
	settings, err := o.settings(ctx, root, only)
	if err != nil {
		return nil, err
	}
	switch q := o.Queue.(type) {
	case queue.Shared:
		settings["queue"] = map[string]any{"url": q.Remote.URL, "keys": q.Remote.Keys, "credentials_file": q.Remote.CredentialsFile, "ca_file": q.Remote.CAFile}
	case queue.Embedded:
		settings["queue"], settings["data_dir"] = nil, q
		err = os.Unsetenv(broker.URLVariable)
	}
	return &Workspace{root, settings, o.Operation}, err
}

// Session is the workspace's provider, running in this process. It opens its queue at the first job.
type Session struct {
	*provider.Direct
	clients queue.Clients
	client  *broker.Client
}

// Open starts a session, which the caller must Close.
func (w *Workspace) Open(ctx context.Context) (s *Session, err error) {
	s = &Session{clients: queue.Clients{Context: ctx}}
	s.clients.OnOpen = func(client *broker.Client) {
		client.BeginRun(w.operation)
		s.client = client
	}
	s.Direct, err = provider.NewDirect(ctx, w.Settings, &s.clients)
	return s, err
}

// OpenHistory opens the history that the provider adds to. The caller must Close it.
func (s *Session) OpenHistory(ctx context.Context) (*history.Log, error) {
	shared, dataDir := s.History()
	if shared != nil {
		return queue.Shared{Remote: *shared}.OpenHistory(ctx)
	}
	return queue.Embedded(dataDir).OpenHistory(ctx)
}

// SetProject names the project of the jobs that follow. It must not come before the first job.
func (s *Session) SetProject(name string) { s.client.SetProject(name) }

// Close disconnects from the queue.
func (s *Session) Close() { s.clients.Close() }
