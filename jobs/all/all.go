// Package all lists the kinds that a worker runs.
package all

import (
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/account"
	"terraform.local/tfsystem/jobs/internal/acl"
	"terraform.local/tfsystem/jobs/internal/backup"
	"terraform.local/tfsystem/jobs/internal/command"
	"terraform.local/tfsystem/jobs/internal/cron"
	"terraform.local/tfsystem/jobs/internal/debconf"
	"terraform.local/tfsystem/jobs/internal/file"
	"terraform.local/tfsystem/jobs/internal/firewall"
	"terraform.local/tfsystem/jobs/internal/git"
	"terraform.local/tfsystem/jobs/internal/info"
	"terraform.local/tfsystem/jobs/internal/kmod"
	"terraform.local/tfsystem/jobs/internal/mount"
	"terraform.local/tfsystem/jobs/internal/pkg"
	"terraform.local/tfsystem/jobs/internal/python"
	"terraform.local/tfsystem/jobs/internal/selinux"
	"terraform.local/tfsystem/jobs/internal/service"
	"terraform.local/tfsystem/jobs/internal/system"
	"terraform.local/tfsystem/jobs/internal/wait"
	"terraform.local/tfsystem/jobs/record"
)

// SharedKinds returns those of a shared queue's worker. During an upgrade it also serves providers of release 0.1.0.
func SharedKinds() []jobs.Kind { return append(Kinds(), record.Note) }

// Kinds returns every kind of this release.
func Kinds() []jobs.Kind {
	return []jobs.Kind{
		file.File, file.Link, file.Download, file.AuthorizedKeys, file.Dir, file.Archive, file.List, file.Part,
		file.Line, file.Block, file.Replace, file.Ini, acl.ACL, git.Checkout,
		record.Kind, backup.Restore, info.Recheck, command.CheckAgain,
		command.Command, command.Query, command.Check, command.Rollout, wait.Wait, wait.Probe, cron.Entry,
		info.Facts, info.AnsibleFacts, info.Platform, account.User, account.Group,
		python.Packages, pkg.Pkg, pkg.Search, pkg.List, pkg.Upgrade, pkg.Repo, debconf.Answer,
		service.Service, service.List, system.Sysctl, system.Hostname, system.Timezone, system.Locale, system.Alternative, system.Reboot,
		firewall.Rule, mount.Mount, kmod.Module, selinux.Boolean, selinux.Context, selinux.Port,
	}
}
