package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/cmd/tfsystem/internal/takeover"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
)

// workspace is the root module in the current folder, whose provider block says how to reach the hosts.
type workspace struct {
	options     engine.Options
	source      source
	files       string
	showPrivate bool

	root     *module.Module
	settings map[string]any
}

// addLoginFlags adds those that say how to reach the hosts.
func (w *workspace) addLoginFlags(command *cobra.Command) {
	w.options.AddFlags(command.Flags())
	w.options.AddVariableFlags(command.Flags())
	w.source.role = keys.Provider
	w.source.addFlags(command)
}

func (w *workspace) addFlags(command *cobra.Command) {
	w.addLoginFlags(command)
	command.Flags().StringVar(&w.files, "files", "files", "the `folder` for content that is binary or over 64 KiB")
	addShowPrivateFlag(command, &w.showPrivate)
}

// load needs an engine only for a provider block that is not all literals. The flags of a queue outrank the block.
// If attributes are named, it evaluates no others.
func (w *workspace) load(ctx context.Context, only ...string) (err error) {
	e, noEngine := w.options.Open(".")
	if w.root, err = module.Load(".", noEngine != nil || e.ReadsTofuFiles()); err != nil {
		return err
	}
	w.settings, err = takeover.Settings(ctx, w.root, func(ctx context.Context, expression string) ([]byte, error) {
		if noEngine != nil {
			return nil, noEngine
		}
		return e.Evaluate(ctx, expression)
	}, only...)
	switch {
	case err != nil:
	case w.source.connection != connection{}:
		var remote broker.Remote
		remote, err = w.source.remote()
		w.settings["queue"] = map[string]any{"url": remote.URL, "keys": remote.Keys, "credentials_file": remote.CredentialsFile, "ca_file": remote.CAFile}
	case w.source.dataDir != "":
		w.settings["queue"], w.settings["data_dir"] = nil, w.source.dataDir
		err = os.Unsetenv(broker.URLVariable)
	}
	return err
}

// open returns the module's provider. The caller must close its queue.
func (w *workspace) open(ctx context.Context) (*provider.Direct, *ownQueue, error) {
	queue := &ownQueue{ctx: ctx}
	direct, err := provider.NewDirect(ctx, w.settings, queue)
	return direct, queue, err
}

// openLog opens the history that a provider adds to. The caller must Close it.
func openLog(ctx context.Context, direct *provider.Direct) (*history.Log, error) {
	shared, dataDir := direct.History()
	if shared != nil {
		return history.Connect(ctx, *shared)
	}
	log, err := history.Open(dataDir)
	return log, explainNoHistory(err)
}

// write prints the blocks that fill adds, even if it could not read everything.
func (w *workspace) write(command *cobra.Command, fill func(*takeover.Writer)) error {
	ctx := command.Context()
	direct, queue, err := w.open(ctx)
	if err != nil {
		return err
	}
	defer queue.close()
	if err := os.Unsetenv(schemas.ShowPrivateVariable); err != nil { // The writer must see what is private.
		return err
	}
	writer := &takeover.Writer{Provider: direct, Root: w.root, Files: w.files, ShowPrivate: w.showPrivate}
	if fill(writer); ctx.Err() != nil {
		return ctx.Err()
	}
	if writer.HasPrivate {
		if err := makeOutputPrivate(command); err != nil {
			return err
		}
	}
	if _, err := fmt.Fprint(command.OutOrStdout(), writer); err != nil {
		return err
	}
	if printNotes(command, writer.Notes); writer.String() != "" && !w.namesProvider() {
		printNotes(command, []string{
			"The module that gets these blocks also needs:", "  terraform {",
			`    required_providers { system = { source = "` + provider.Address + `" } }`, "  }",
		})
	}
	return writer.Err()
}

func (w *workspace) namesProvider() bool {
	return w.root.HasJSON || slices.ContainsFunc(w.root.Blocks("terraform"), func(block module.Block) bool {
		return strings.Contains(block.File.Text(block.Range()), provider.Address)
	})
}

// ownQueue opens the queue of a provider that runs in this process, which asks at most once.
type ownQueue struct {
	ctx context.Context
	// The rest is nil until the first job.
	client     *broker.Client
	disconnect func()
}

func (q *ownQueue) close() {
	if q.disconnect != nil {
		q.disconnect()
	}
}

func (q *ownQueue) Embed(dataDir string) (*broker.Client, error) {
	return q.keep(embed(q.ctx, dataDir))
}

func (q *ownQueue) Connect(remote broker.Remote) (*broker.Client, error) {
	client, err := remote.Connect(q.ctx)
	return q.keep(client, func() { client.Close() }, err)
}

func (q *ownQueue) keep(client *broker.Client, disconnect func(), err error) (*broker.Client, error) {
	if err == nil {
		client.BeginRun()
		q.client, q.disconnect = client, disconnect
	}
	return client, err
}
