// Package mount manages file systems and swap areas, in the kernel and in fstab.
package mount

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Mount runs a kinds.Mount.
var Mount = jobs.Convergent(observe, converge)

func observe(ctx context.Context, job jobs.Job, spec kinds.Mount) (kinds.MountState, error) {
	s, err := look(ctx, job, spec)
	if err != nil {
		return kinds.MountState{}, err
	}
	found := kinds.MountState{Lines: s.lines, Mounted: s.live != nil, MissingFrom: s.missingFrom}
	if s.live != nil {
		found.InEffect = s.live.settings.options()
	}
	if e := s.listed; e != nil {
		found.Exists, found.Device, found.Type, found.Options, found.Pass = true, e.device, e.fsType, e.options, e.pass
		if spec.Mounted != nil && !*spec.Mounted && spec.Options != nil {
			found.Options = lists.Without(e.options, lists.Without(untried, spec.Options))
		}
		if s.onDemand && e.isOnDemand() && spec.Mounted != nil && spec.Restore == nil {
			found.Mounted = *spec.Mounted
		}
	}
	if spec.Restore != nil && s.live != nil && !s.wantsMounted() {
		found.Stays = s.keeps()
	}
	if spec.Mounted != nil && spec.Ensure != schemas.Absent {
		found.Flaws = s.flaws(found)
	}
	return found, nil
}

func (s site) flaws(found kinds.MountState) (flaws []schemas.Drift) {
	if s.lines != s.wantedLines() && (s.spec.Restore != nil || len(s.spec.Drift(found)) == 0) {
		flaws = append(flaws, "the entry in "+kinds.Fstab)
	}
	if s.spec.Restore != nil && found.Mounted != s.wantsMounted() && found.Stays == "" && (found.Mounted || s.wanted != nil) {
		flaws = append(flaws, "mounted")
	}
	if s.live != nil && s.wanted != nil && s.wantsMounted() {
		flaws = append(flaws, s.liveFlaws()...)
	}
	return flaws
}

func (s site) liveFlaws() []schemas.Drift {
	if s.live == nil {
		return []schemas.Drift{"not mounted"}
	}
	if !s.isRight() {
		return []schemas.Drift{"something else is mounted"}
	}
	if lacking := s.live.settings.lacks(s.wantedSettings()); lacking != nil {
		return []schemas.Drift{schemas.Driftf("mounted without %s", strings.Join(lacking, ","))}
	}
	return nil
}

// converge changes the kernel first, so that no boot gets an entry that does not work.
func converge(ctx context.Context, job jobs.Job, spec kinds.Mount, _ kinds.MountState) error {
	if err := jobs.RequireRoot(ctx, job, "change a mount"); err != nil {
		return err
	}
	s, err := look(ctx, job, spec)
	if err == nil {
		err = s.refusal()
	}
	if err != nil {
		return err
	}
	if s.wantsMounted() && s.wanted != nil {
		err = s.bringUp(ctx, job)
	} else if !s.wantsMounted() {
		err = s.takeDown(ctx, job)
	}
	if err != nil || s.lines == s.wantedLines() {
		return err
	}
	// Put would delete a file that is left empty.
	if err := s.fstab.Put(ctx, job, cmp.Or(replaceLines(s.fstab.Text(), s.owns, s.wantedLines()), "\n"), 0); err != nil {
		return err
	}
	// systemd would go on with the units that it made of the old entries, and unmount what they no longer describe.
	return jobs.MustChange(ctx, job, "have systemd read "+kinds.Fstab, "[ ! -d /run/systemd/system ] || systemctl daemon-reload")
}

// refusal says why the work must not begin.
func (s site) refusal() error {
	refuse := func(format string, args ...any) error { return schemas.Failf(schemas.CodeRejected, format, args...) }
	w, mounts := s.wanted, s.wantsMounted() && !s.isRight()
	switch present := s.spec.Ensure != schemas.Absent && s.spec.Restore == nil; {
	case present && w.device == "":
		return schemas.Failf(schemas.CodeNotFound, "%s has no entry for it; set device", kinds.Fstab)
	case present && w.fsType == swap && s.wantsMounted() && !s.sameDevice:
		return schemas.Failf(schemas.CodeNotFound, "there is no such swap area, or device names another; make it with mkswap, and give its file or device as path")
	case s.spec.Restore == nil && s.need() != "" && s.breaksBoot():
		return refuse("only its options can change, and not to noauto, since %s; nothing was changed", s.need())
	case mounts && s.live != nil && s.listed == nil:
		return refuse("%s is mounted there, with no entry in %s; unmount it, or check device and type", s.live.device, kinds.Fstab)
	case mounts && s.live == nil && len(s.beneath) > 0:
		return refuse("it would hide %s; unmount that, and make its resource depend on this one", s.beneath[0])
	}
	return nil
}

// breaksBoot allows only what a boot would do anyway: mounting by the entry that is there.
func (s site) breaksBoot() bool {
	switch {
	case !s.wantsMounted(), s.wanted.has("noauto") && (s.listed == nil || !s.listed.has("noauto")):
		return true
	case s.live == nil:
		return s.listed == nil || s.listed.device != s.wanted.device
	}
	return !s.isRight()
}

func (s site) makePoint(ctx context.Context, host jobs.Host) error {
	if s.missingFrom == "" {
		return nil
	}
	return jobs.MustChange(ctx, host, "create the mount point", "umask 022; "+jobs.MakeDirsScript(s.spec.Key()))
}

func (s site) takeDown(ctx context.Context, host jobs.Host) (err error) {
	present := s.spec.Ensure != schemas.Absent && s.spec.Restore == nil
	if present && s.onDemand && s.wanted.isOnDemand() || s.spec.Restore != nil && s.keeps() != "" {
		return nil
	}
	for s.live != nil && err == nil { // One mount may hide another.
		s, err = s.unmount(ctx, host)
	}
	if err != nil || !present {
		return err
	}
	return s.makePoint(ctx, host)
}

// bringUp puts the old mount back if the new one fails.
func (s site) bringUp(ctx context.Context, host jobs.Host) (err error) {
	now := s
	for now.live != nil && !now.isRight() {
		if now, err = now.unmount(ctx, host); err != nil {
			return err
		}
	}
	mounts := now.live == nil
	if mounts {
		if err = now.makePoint(ctx, host); err == nil {
			now, err = now.run(ctx, host, "mount it", s.mountScript(*s.wanted))
		}
	}
	retried := !mounts && (s.listed == nil || !slices.Equal(s.listed.options, s.wanted.options) || s.wantedLines() == "")
	if err == nil && now.isRight() && now.live.fsType != swap && (retried || now.liveFlaws() != nil) {
		now, err = now.run(ctx, host, "remount it", now.remountScript())
	}
	if err == nil && now.liveFlaws() != nil {
		err = schemas.Failf(schemas.CodeHost, "did not come up as declared (%s), so %s was not changed; check type and options", now.liveFlaws()[0], kinds.Fstab)
	}
	if err != nil && mounts {
		s.rollBack(ctx, host, now)
	}
	return err
}

// rollBack has no error, since the one that led to it says more.
func (s site) rollBack(ctx context.Context, host jobs.Host, now site) {
	if now.live != nil {
		_, _ = now.unmount(ctx, host)
	}
	if s.live != nil {
		_, _ = s.run(ctx, host, "mount the old one", s.mountScript(*s.listed))
	}
}

func (s site) unmount(ctx context.Context, host jobs.Host) (site, error) {
	if reason := s.keeps(); reason != "" {
		return s, schemas.Failf(schemas.CodeRejected, "is not unmounted, since %s; move that away first", reason)
	}
	if s.live.fsType == swap {
		return s.run(ctx, host, "stop swapping to it", jobs.Script("swapoff %s", s.real))
	}
	return s.run(ctx, host, "unmount it", jobs.Script("umount %s", s.real))
}

// tried are the options for mount. With nofail it would succeed without the device.
func tried(options []string) string {
	return strings.Join(append([]string{"defaults"}, lists.Without(options, untried)...), ",")
}

func (s site) mountScript(e entry) string {
	if e.fsType != swap {
		return jobs.Script("mount -t %s -o %s %s %s", e.fsType, tried(e.options), e.device, s.real)
	}
	script := "swapon"
	if priority := valueOf(e.options, "pri"); priority != "" {
		script += jobs.Script(" -p %s", priority)
	}
	if e.has("discard") {
		script += " -d"
	}
	return script + jobs.Script(" %s", s.real)
}

// remountScript names every flag, since versions of mount differ in what becomes of the others. One that only
// the old entry asked for goes back to its default. With both device and path, mount does not read fstab.
func (s site) remountScript() string {
	target := maps.Clone(s.live.settings)
	if s.listed != nil {
		for byDefault := range settingsOf(s.live.fsType, s.listed.options) {
			target[byDefault] = byDefault
		}
	}
	maps.Copy(target, s.wantedSettings())
	options := []string{"remount"}
	if s.wanted.isBind() { // Without bind, the flags would reach the source too.
		options = append(options, "bind")
		delete(target, ownDefaults[s.live.fsType])
	} else if s.wantedLines() != "" {
		options = append(options, lists.Except(s.wanted.options, func(option string) bool {
			return option == "loop" || slices.Contains(untried, option) || len(settingsOf(s.live.fsType, []string{option})) > 0
		})...)
	}
	return jobs.Script("mount -o %s %s %s", strings.Join(append(options, target.options()...), ","), cmp.Or(s.live.device, "none"), s.real)
}

var causes = []jobs.Cause{
	jobs.Because("(?i)busy", schemas.CodeHost, "it is busy; stop what uses it or is mounted inside it, and apply again"),
	jobs.Because("can't find|does not exist|No such file", schemas.CodeNotFound, "the device does not exist; check it, or attach it first"),
	jobs.Because("unknown filesystem type", schemas.CodeUnsupported, "the host does not know the type; check it, or install its package"),
	jobs.Because("wrong fs type|bad option|Invalid argument|fsconfig", schemas.CodeRejected,
		"the kernel refuses it; check type and options, and that the device is formatted"),
}

// run changes the kernel, and looks again. What may wait for a disk or a server gets a session of its own.
func (s site) run(ctx context.Context, host jobs.Host, doing, script string) (site, error) {
	brief := s.wanted != nil && (s.wanted.isBind() || slices.Contains(deviceless, s.wanted.fsType))
	output, err := host.Run(ctx, jobs.Command{Script: "export LC_ALL=C PATH=\"$PATH:/usr/sbin:/sbin\"; " + script, Finish: brief, Brief: brief})
	if err = cmp.Or(err, output.Err(doing, causes...)); err != nil {
		return s, err
	}
	now, err := look(ctx, host, s.spec)
	now.wanted = s.wanted // It may have come from what is now unmounted.
	return now, err
}
