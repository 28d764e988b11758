package jobstest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// trial is a case under way on one host.
type trial struct {
	Case
	*resource
	// latest is the host after the last step.
	latest snapshot
}

// runCase returns the first way in which the kind, or the case, is wrong.
func runCase(r rig.Rig, c Case) error {
	if c.Prepare != nil {
		c.Prepare(r)
	}
	t := &trial{Case: c, resource: newResource(r, c.Spec)}
	if err := t.changeByHand(c.Given); err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	beginning := t.latest
	if err := t.findAndFix(c.Drift); err != nil {
		return fmt.Errorf("at first: %w", err)
	}
	if err := t.convergeAgain(); err != nil {
		return fmt.Errorf("once converged: %w", err)
	}
	for _, damage := range c.Damage {
		err := t.changeByHand(damage.Script)
		if err == nil {
			err = t.findAndFix(damage.Drift)
		}
		if err != nil {
			return fmt.Errorf("after the damage %q: %w", damage.Script, err)
		}
	}
	if err := t.undo(beginning); err != nil {
		return fmt.Errorf("in the undo: %w", err)
	}
	return nil
}

// look takes a new snapshot, and returns the one before it.
func (t *trial) look() (earlier snapshot, err error) {
	earlier = t.latest
	t.latest, err = takeSnapshot(t.rig.Host, t.Probe)
	return earlier, err
}

// changeByHand runs a script that must leave the host other than the spec wants it.
func (t *trial) changeByHand(script string) error {
	if _, err := t.rig.Host.Run("set -e\n" + script); err != nil {
		return err
	}
	earlier, err := t.look()
	if err != nil {
		return err
	}
	// The drift is to be the script's own, and not that of the label which its files happen to get.
	if relabeled, err := t.restorecon("-v", t.latest.writtenSince(earlier)); err != nil {
		return err
	} else if relabeled != "" {
		if _, err := t.look(); err != nil {
			return err
		}
	}
	if t.latest.probe == oneLine(t.Want) {
		return errors.New("the probe already prints what is wanted, so it could not tell whether a converge works")
	}
	return nil
}

// findAndFix expects an observe to find the drift, and a converge to end it.
func (t *trial) findAndFix(drift []schemas.Drift) error {
	if err := t.observe(drift); err != nil {
		return err
	}
	_, err := t.converge(schemas.Changed)
	return err
}

func (t *trial) observe(drift []schemas.Drift) error {
	result, err := t.do(schemas.Observe, t.Spec)
	if err != nil {
		return err
	}
	if !slices.Equal(result.Drift, drift) {
		return fmt.Errorf("an observe found the drift %q, want %q", result.Drift, drift)
	}
	earlier, err := t.look()
	if err != nil {
		return err
	}
	if written := t.latest.writtenSince(earlier); len(written) > 0 {
		return fmt.Errorf("an observe wrote %q", written)
	}
	if t.latest.probe != earlier.probe {
		return fmt.Errorf("an observe changed what the probe prints, from %q to %q", earlier.probe, t.latest.probe)
	}
	return nil
}

// converge returns the paths that the job wrote, other than the host's record.
func (t *trial) converge(status schemas.Status) (written []string, err error) {
	result, err := t.do(schemas.Converge, t.Spec)
	if err != nil {
		return nil, err
	}
	if result.Status != status {
		return nil, fmt.Errorf("a converge ended as %s, want %s", result.Status, status)
	}
	earlier, err := t.look()
	if err != nil {
		return nil, err
	}
	if want := oneLine(t.Want); t.latest.probe != want {
		return nil, fmt.Errorf("after a converge the probe prints %q, want %q", t.latest.probe, want)
	}
	written = t.latest.writtenSince(earlier)
	if wrong, err := t.restorecon("-nv", written); err != nil || wrong != "" {
		return nil, cmp.Or(err, fmt.Errorf("a converge left labels that the policy does not want:\n%s", wrong))
	}
	return outside(written, jobs.RootFolder), nil
}

// restorecon does nothing on a host without SELinux.
func (t *trial) restorecon(options string, paths []string) (string, error) {
	if len(paths) == 0 || t.rig.Host.Flavor() != lab.VM {
		return "", nil
	}
	cmd := t.rig.Host.Command(t.rig.T.Context(), "root", "restorecon", options, "-i", "-0", "-f", "-")
	cmd.Stdin = strings.NewReader(strings.Join(paths, "\x00") + "\x00")
	printed, err := cmd.CombinedOutput()
	return noLabel.ReplaceAllString(string(printed), ""), err
}

// noLabel is said of a path whose label the policy leaves to its program, such as a user's crontab.
var noLabel = regexp.MustCompile(`(?m)^Warning no default label for .*\n`)

func (t *trial) convergeAgain() error {
	if err := t.observe(nil); err != nil {
		return err
	}
	written, err := t.converge(schemas.Unchanged)
	if len(written) > 0 {
		return fmt.Errorf("a converge with nothing to do wrote %q", written)
	}
	return err
}

func (t *trial) undo(beginning snapshot) error {
	if err := t.destroy(); err != nil {
		return err
	}
	if _, err := t.look(); err != nil {
		return err
	}
	if want := cmp.Or(oneLine(t.Undone), beginning.probe); t.latest.probe != want {
		return fmt.Errorf("the probe prints %q, want %q", t.latest.probe, want)
	}
	different := outside(t.latest.differentFrom(beginning), jobs.RootFolder)
	if unexpected := outside(different, t.Leaves...); len(unexpected) > 0 {
		return fmt.Errorf("%q are not as they began", unexpected)
	}
	for _, path := range t.Leaves {
		if len(outside(different, path)) == len(different) {
			return fmt.Errorf("%s is as it began, though the case lists it in Leaves", path)
		}
	}
	return nil
}
