// Package all lists the kinds that a worker runs.
package all

import (
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/account"
	"terraform.local/tfsystem/jobs/backup"
	"terraform.local/tfsystem/jobs/command"
	"terraform.local/tfsystem/jobs/cron"
	"terraform.local/tfsystem/jobs/file"
	"terraform.local/tfsystem/jobs/info"
	"terraform.local/tfsystem/jobs/pkg"
	"terraform.local/tfsystem/jobs/python"
	"terraform.local/tfsystem/jobs/record"
	"terraform.local/tfsystem/jobs/service"
	"terraform.local/tfsystem/jobs/system"
)

// Kinds returns every kind of this release.
func Kinds() []jobs.Kind {
	return []jobs.Kind{
		file.File, file.Line, file.Block, file.Link, file.Download, file.AuthorizedKeys, file.Dir, file.Archive, file.List, file.Part,
		record.Kind, backup.Restore,
		command.Command, command.Query, cron.Entry, info.Facts, account.User, account.Group,
		python.Packages, pkg.Pkg, pkg.Search, pkg.List, pkg.Repo,
		service.Service, service.List, system.Sysctl, system.Hostname, system.Reboot,
	}
}
