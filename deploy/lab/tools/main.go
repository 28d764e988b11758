// Command tools finds or fetches the programs that the make targets need.
//
// A usable program on PATH is left alone. Any other is installed in the user's cache folder and
// linked from the folder that -links names, which the Makefile puts first on PATH.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"terraform.local/tfsystem/deploy/lab"
)

// receipt links to the program in its cache folder. It is made last, so that an interrupted
// installation is not taken for a whole one.
const receipt = "installed"

func main() {
	log.SetFlags(0)
	log.SetPrefix("tools: ")
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var box toolbox
	flag.StringVar(&box.links, "links", "bin/tools", "`folder` in which to link what is fetched")
	flag.BoolVar(&box.pinned, "pinned", false, "fetch the pinned versions, whatever is on PATH")
	image := flag.Bool("image", false, "as root, also build the lab's disk images")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	box.cache = filepath.Join(cache, "tfsystem", "tools")

	var failures []error
	for _, name := range flag.Args() {
		wanted, known := catalog[name]
		if !known {
			return fmt.Errorf("no tool is called %q", name)
		}
		failures = append(failures, box.provide(ctx, name, wanted))
	}
	if *image && os.Geteuid() == 0 {
		failures = append(failures, box.buildImage(ctx))
	}
	return errors.Join(failures...)
}

type toolbox struct {
	cache, links string
	pinned       bool
}

func (b toolbox) provide(ctx context.Context, name string, wanted tool) error {
	if path, err := exec.LookPath(name); err == nil && !b.pinned && wanted.accepts(ctx, path) {
		return nil
	}
	path, err := b.fetch(ctx, name, wanted)
	if err != nil {
		return fmt.Errorf("cannot fetch %s; put %s on PATH\n%w", name, wanted.need, err)
	}
	if err := os.MkdirAll(b.links, 0o755); err != nil {
		return err
	}
	link := filepath.Join(b.links, name)
	_ = os.Remove(link) // if it stays, Symlink says so
	return os.Symlink(path, link)
}

// fetch returns the cached program, from the first source that has delivered it or can.
func (b toolbox) fetch(ctx context.Context, name string, wanted tool) (string, error) {
	if err := os.MkdirAll(b.cache, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(b.cache, name+".lock"))
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()

	folder := func(s source) string { return filepath.Join(b.cache, name+"-"+s.String()) }
	for _, source := range wanted.sources {
		if path, err := filepath.EvalSymlinks(filepath.Join(folder(source), receipt)); err == nil {
			return path, nil
		}
	}
	var failures []error
	for _, source := range wanted.sources {
		dir := folder(source)
		if err := os.RemoveAll(dir); err != nil {
			return "", err
		}
		path, err := source.install(ctx, name, dir)
		if err == nil {
			return path, errors.Join(os.MkdirAll(dir, 0o755), os.Symlink(path, filepath.Join(dir, receipt)))
		}
		failures = append(failures, fmt.Errorf("  %s: %w", source, err))
	}
	return "", errors.Join(failures...)
}

func (b toolbox) buildImage(ctx context.Context) error {
	b.pinned = false
	flavors, needs := lab.Flavors(), []string{"debootstrap", "systemd-nspawn"}
	if slices.Contains(flavors, lab.VM) {
		needs = append(needs, "qemu-system-x86_64", "mkfs.ext4")
	}
	for _, name := range needs {
		if err := b.provide(ctx, name, catalog[name]); err != nil {
			return err
		}
	}
	notice := time.AfterFunc(time.Second, func() { log.Print("building the lab's disk images, once; this takes a few minutes") })
	defer notice.Stop()
	return lab.BuildImages(ctx, flavors...)
}
