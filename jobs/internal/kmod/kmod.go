// Package kmod loads and blocks the modules of Linux.
package kmod

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Module runs a kinds.KernelModule.
var Module = jobs.Convergent(observe, converge)

func observe(ctx context.Context, job jobs.Job, spec kinds.KernelModule) (kinds.KernelModuleState, error) {
	m, err := look(ctx, job, spec)
	found := kinds.KernelModuleState{
		Loaded: m.loaded || m.builtIn, AtBoot: m.builtIn || m.listedIn != nil && !m.blacklisted && !m.refused, Blocked: m.refused,
		Parameters: m.parameters, OtherNow: differing(spec.Options, m.parameters, !m.builtIn),
		Ours: m.loadFile.Exists() || m.blockFile.Exists() || m.optionsFile.Exists(), InUse: m.inUse,
	}
	if !m.builtIn && spec.State != "" {
		found.OtherAtBoot = append(differing(spec.Options, m.bootOptions, false), m.stale(spec.Options)...)
	}
	for _, file := range []jobs.Config{m.loadFile, m.blockFile, m.optionsFile} {
		if file.Name != "" && file.Exists() {
			job.ExpectLabels(spec.Ensure, file.Name)
		}
	}
	return found, err
}

func converge(ctx context.Context, job jobs.Job, spec kinds.KernelModule, found kinds.KernelModuleState) error {
	if err := jobs.RequireRoot(ctx, job, "change a kernel module"); err != nil {
		return err
	}
	m, err := look(ctx, job, spec)
	switch {
	case err != nil:
		return err
	case spec.Ensure == schemas.Absent:
		return m.release(ctx, job, spec)
	case m.lacks == "busybox":
		return schemas.Failf(schemas.CodeUnsupported, "BusyBox's modprobe can neither block a module nor say how it would load one; install kmod")
	case m.aliasOf != "":
		return schemas.Failf(schemas.CodeUnsupported, "is an alias; set name = %q", m.aliasOf)
	case spec.Use(found) == kinds.ModuleBlocked:
		return m.block(ctx, job)
	}
	return m.load(ctx, job, spec, found)
}

// put gives our files these texts.
func (m module) put(ctx context.Context, host jobs.Host, load, block, options string) error {
	for i, file := range []jobs.Config{m.loadFile, m.blockFile, m.optionsFile} {
		if err := jobs.PutConfig(ctx, host, file.Name, []string{load, block, options}[i], 0); err != nil {
			return err
		}
	}
	return nil
}

func (m module) block(ctx context.Context, host jobs.Host) error {
	switch {
	case m.builtIn:
		return schemas.Failf(schemas.CodeUnsupported, "is built into this kernel, so nothing can block it; leave it out for this host")
	case m.inUse != "":
		return schemas.Failf(schemas.CodeRejected, "is not blocked, since %s and a boot may need it; end that first", m.inUse)
	case m.loaded:
		if err := m.unload(ctx, host); err != nil {
			return err
		}
	}
	return m.put(ctx, host, "", blockText(m.name), "")
}

// unload does not use modprobe -r, which also takes away the modules that this one needs, with their devices.
func (m module) unload(ctx context.Context, host jobs.Host) error {
	return jobs.MustChange(ctx, host, "unload it", jobs.Script("rmmod %s", m.name))
}

func (m module) insert(ctx context.Context, host jobs.Host) error {
	output, err := host.Change(ctx, jobs.Script("modprobe -- %s", m.name))
	return cmp.Or(err, output.Err("load it",
		jobs.Because("Invalid argument|out of range", schemas.CodeRejected, "it refuses its options; check their values"),
		jobs.Because("No such device|not supported", schemas.CodeUnsupported, "the host lacks its hardware"),
		jobs.Because("not permitted|Key was rejected", schemas.CodeUnsupported, "the kernel forbids that here, as in a container or under Secure Boot")))
}

// load lists the module for the boot only once the kernel has taken it. Its options must be in their file before that.
func (m module) load(ctx context.Context, job jobs.Job, spec kinds.KernelModule, found kinds.KernelModuleState) error {
	if err := m.checkLoadable(ctx, job, spec); err != nil {
		return err
	}
	options := optionsText(m.name, spec.Options)
	err := m.put(ctx, job, m.loadFile.Text(), "", options)
	if err == nil {
		err = m.checkUnblocked(ctx, job, spec)
	}
	if err == nil && !m.loaded {
		err = m.insert(ctx, job)
	} else if err == nil && len(found.OtherNow)+len(found.OtherAtBoot) > 0 {
		err = m.setOptions(ctx, job, spec.Options)
	}
	waits := errors.Is(err, errInUse)
	if err != nil && !waits {
		// If these fail too, the first failure says more.
		if _ = m.put(ctx, job, m.loadFile.Text(), m.blockFile.Text(), m.optionsFile.Text()); m.loaded {
			_ = m.insert(ctx, job)
		}
		return err
	}
	if err := m.put(ctx, job, m.name+"\n", "", options); err != nil || !waits {
		return err
	}
	if len(found.OtherNow) > 0 {
		return schemas.Failf(schemas.CodeHost, "keeps its present options, since %s; it gets the new ones at the next boot, so reboot and apply again", m.inUse)
	}
	job.Managed.Leave("it keeps its present options until the next boot, since " + m.inUse)
	return nil
}

func (m module) checkLoadable(ctx context.Context, host jobs.Host, spec kinds.KernelModule) error {
	switch {
	case m.lacks != "":
		return schemas.Failf(schemas.CodeUnsupported, "the host has no modprobe; install kmod")
	case m.builtIn:
		return schemas.Failf(schemas.CodeUnsupported, "is built into this kernel, and takes options only from its command line, as %s.NAME=VALUE", m.name)
	case !m.exists:
		return schemas.Failf(schemas.CodeNotFound, "the running kernel has no such module; check the name, install the package that brings it, or boot a kernel that has it")
	case len(spec.Options) == 0:
		return nil
	}
	// The kernel would only log that it ignores an option.
	printed, err := jobs.Must(ctx, host.Query, "list its parameters", jobs.Script("modinfo -p -- %s", m.name))
	known := lists.Map(slices.Collect(strings.Lines(printed)), func(line string) string {
		name, _, _ := strings.Cut(line, ":")
		return clean(name)
	})
	if unknown := lists.Without(lists.Map(lists.Keys(spec.Options), clean), known); err == nil && len(unknown) > 0 {
		return schemas.Failf(schemas.CodeNotFound, "has no parameter %s; modinfo -p %s lists those that it has", unknown[0], m.name)
	}
	return err
}

// checkUnblocked looks again, now that no file of ours blocks the module.
func (m module) checkUnblocked(ctx context.Context, host jobs.Host, spec kinds.KernelModule) (err error) {
	if m.blockFile.Exists() {
		m, err = look(ctx, host, spec)
	}
	if err != nil || !m.refused && !m.blacklisted {
		return err
	}
	pattern := "^[[:space:]]*(blacklist|install)[[:space:]]+" + strings.ReplaceAll(m.name, "_", "[-_]") + "([[:space:]]|$)"
	files, err := jobs.Must(ctx, host.Query, "find what blocks it", jobs.Script("grep -lsE %s /etc/modprobe.d/*.conf /run/modprobe.d/*.conf /lib/modprobe.d/*.conf; :", pattern))
	return cmp.Or(err, error(schemas.Failf(schemas.CodeHost, "is blocked by %s; take it out of that, or hide a package's file with one of its name in /etc/modprobe.d",
		cmp.Or(strings.Join(strings.Fields(files), ", "), "the kernel's command line"))))
}

var errInUse = errors.New("the module is in use")

// setOptions is for a loaded module whose file has them already.
func (m module) setOptions(ctx context.Context, host jobs.Host, options kinds.ModuleOptions) error {
	if len(m.stale(options)) == 0 {
		if done, err := m.writeParameters(ctx, host, options); done || err != nil {
			return err
		}
	}
	if m.inUse != "" {
		return errInUse
	}
	if err := m.unload(ctx, host); err != nil {
		return err
	}
	return m.insert(ctx, host)
}

// writeParameters is not done if the kernel lets one of them be set only when the module is loaded.
func (m module) writeParameters(ctx context.Context, host jobs.Host, options kinds.ModuleOptions) (done bool, err error) {
	script := ""
	for _, name := range differing(options, m.parameters, false) {
		// When the shell's own printf fails, it does not say why.
		script += jobs.Script("printf '%%s' %s | cat >/sys/module/%s/parameters/%s || exit\n", options.Value(name), m.name, clean(name))
	}
	output, err := host.Change(ctx, script+":")
	if said := string(output.Stderr); strings.Contains(said, "Invalid argument") || strings.Contains(said, "out of range") {
		err = schemas.Failf(schemas.CodeRejected, "refuses its options; check their values")
	}
	return output.ExitCode == 0, err
}

// release brings back what was found, as far as the kernel allows before the next boot.
func (m module) release(ctx context.Context, host jobs.Host, spec kinds.KernelModule) error {
	if err := m.put(ctx, host, "", "", ""); err != nil || spec.Loaded == nil {
		return err
	}
	var err error
	switch {
	case !*spec.Loaded && m.loaded && m.inUse == "":
		return m.unload(ctx, host)
	case *spec.Loaded && !m.loaded && m.exists && m.blockFile.Exists():
		err = m.insert(ctx, host)
	case *spec.Loaded && m.loaded && m.optionsFile.Exists():
		err = m.setOptions(ctx, host, spec.Options)
	}
	if errors.Is(err, errInUse) || schemas.HasCode(err, schemas.CodeUnsupported) || schemas.HasCode(err, schemas.CodeRejected) {
		return nil
	}
	return err
}
