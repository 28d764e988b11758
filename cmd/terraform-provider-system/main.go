// Command terraform-provider-system is the plugin that Terraform and OpenTofu start.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/provider"
)

// Terraform kills a provider two seconds after it asks it to exit, and the broker needs part of that.
const workerGrace = 1200 * time.Millisecond

func main() {
	debug := flag.Bool("debug", false, "wait for Terraform to attach, for use under a debugger")
	flag.Parse()
	provider.TuneProcess()

	clients := &queue.Clients{Context: context.Background(), WorkerGrace: workerGrace}
	system, end := provider.New(version.Version, clients)
	served := make(chan error, 1)
	go func() {
		var options []tf6server.ServeOpt
		if *debug {
			options = append(options, tf6server.WithManagedDebug())
		}
		served <- tf6server.Serve(provider.Address, func() tfprotov6.ProviderServer { return provider.NewServer(system) }, options...)
	}()

	// Ctrl-C is left to Terraform, which cancels the calls under way. The log's
	// pipe breaks when Terraform dies, which must not cut the clean-up short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Not Ignore, which local commands would inherit.
	ended, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	var err error
	select {
	case err = <-served:
		end()
	case <-ended.Done():
	case <-orphaned():
	}
	stop()
	clients.Close()
	if err != nil {
		log.Fatal(err)
	}
}

// orphaned is closed when the parent has gone. A Terraform that is killed tells its plugins nothing.
func orphaned() <-chan struct{} {
	gone, parent := make(chan struct{}), os.Getppid()
	go func() {
		for os.Getppid() == parent {
			time.Sleep(200 * time.Millisecond)
		}
		close(gone)
	}()
	return gone
}
