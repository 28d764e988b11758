// Command demo applies main.tf to three throwaway hosts, shows what was recorded, and cleans up.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"terraform.local/tfsystem/deploy/lab"
)

//go:embed main.tf
var example string

var hostNames = []string{"web1", "web2", "web3"}

func main() {
	log.SetFlags(0)
	log.SetPrefix("demo: ")
	engine := flag.String("engine", "terraform", "terraform or tofu")
	bin := flag.String("bin", "bin", "`folder` that holds the provider and tfsystem")
	flag.Parse()
	if _, err := exec.LookPath(*engine); err != nil && *engine != "tofu" {
		log.Printf("%s is not on PATH; using tofu", *engine)
		*engine = "tofu"
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, os.Stdout, *engine, *bin)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, engine, bin string) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the throwaway hosts need Linux; run this in a Linux container or virtual machine")
	}
	if bin, err = filepath.Abs(bin); err != nil {
		return err
	}
	s, err := newStage(out)
	if err != nil {
		return err
	}
	defer func() {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		s.heading("Removing the hosts and the demo's folder")
		err = errors.Join(err, s.close())
	}()

	s.heading("Starting throwaway hosts, each with a real sshd")
	for _, name := range hostNames {
		host, err := lab.Start(ctx, lab.Options{Flavor: lab.Rootless})
		if err != nil {
			return err
		}
		s.hosts[name] = host
		fmt.Fprintf(out, "%s  %s@%s\n", name, host.User, host.Endpoint())
	}
	if err := s.writeModule(bin); err != nil {
		return err
	}
	s.heading("The configuration")
	fmt.Fprint(out, example)

	for _, step := range []step{
		{heading: "Applying it", quiet: true, argv: []string{engine, "init", "-plugin-dir=" + pluginDir}},
		{quiet: true, argv: []string{engine, "plan", "-out=create"}},
		{argv: []string{engine, "apply", "create"}},
		{heading: "Every operation was a job in JetStream", argv: []string{filepath.Join(bin, "tfsystem"), "jobs"}},
		{heading: "A second plan finds nothing to do", argv: []string{engine, "plan", "-detailed-exitcode"}},
		{heading: "Undoing it", quiet: true, argv: []string{engine, "plan", "-destroy", "-out=undo"}},
		{argv: []string{engine, "apply", "undo"}},
	} {
		if err := s.perform(ctx, step); err != nil {
			return err
		}
	}
	return nil
}
