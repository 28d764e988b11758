package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/deploy/lab"
)

// A roster is all that a side needs to reach some hosts.
type roster struct {
	user, keyFile string
	// endpoints are "address:port".
	endpoints  []string
	knownHosts string
}

// A fleet is lab hosts that accept one key.
type fleet []*lab.Host

// withFleet starts fresh hosts for the time of use.
func withFleet(ctx context.Context, size int, options lab.Options, use func(fleet) error) (err error) {
	hosts := make(fleet, size)
	if hosts[0], err = lab.Start(ctx, options); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, hosts.each(func(_ int, host *lab.Host) error {
			if host == nil {
				return nil
			}
			return host.Close()
		}))
	}()
	options.KeyFile = hosts[0].KeyFile
	err = hosts[1:].each(func(i int, _ *lab.Host) (err error) {
		hosts[1+i], err = lab.Start(ctx, options)
		return err
	})
	if err != nil {
		return err
	}
	return use(hosts)
}

func (f fleet) each(do func(int, *lab.Host) error) error {
	var group errgroup.Group
	group.SetLimit(4 * runtime.NumCPU())
	for i, host := range f {
		group.Go(func() error { return do(i, host) })
	}
	return group.Wait()
}

// ask returns what script prints on each host.
func (f fleet) ask(script string) ([]string, error) {
	answers := make([]string, len(f))
	return answers, f.each(func(i int, host *lab.Host) (err error) {
		answers[i], err = host.Run(script)
		return err
	})
}

func (f fleet) expect(script string, want func(i int) string) error {
	answers, err := f.ask(script)
	if err != nil {
		return err
	}
	for i, got := range answers {
		if got != want(i) {
			return fmt.Errorf("%s: %s printed\n%s\nand should print\n%s", f[i].Name, script, got, want(i))
		}
	}
	return nil
}

func (f fleet) roster() roster {
	r := roster{user: f[0].User, keyFile: f[0].KeyFile}
	for _, host := range f {
		r.endpoints = append(r.endpoints, host.Endpoint())
		r.knownHosts += fmt.Sprintf("[%s]:%d %s\n", host.Address, host.Port, host.HostKey)
	}
	return r
}

// countPrograms runs work, and returns how far that raises the last process id of the middle host. So subshells count too.
func (f fleet) countPrograms(work func() error) (float64, error) {
	lastIDs := func() ([]float64, error) {
		ids := make([]float64, len(f))
		return ids, f.each(func(i int, host *lab.Host) error {
			answer, err := host.Run("echo $$")
			if err == nil {
				_, err = fmt.Sscan(answer, &ids[i])
			}
			return err
		})
	}
	before, err := lastIDs()
	if err == nil {
		err = work()
	}
	if err != nil {
		return 0, err
	}
	after, err := lastIDs()
	for i := range after {
		after[i] -= before[i] + 1
	}
	return median(after), err
}
