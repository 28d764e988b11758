package cron

import (
	"context"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

const (
	fileMode     schemas.Mode = 0o644
	othersWrite  schemas.Mode = 0o022
	whichDialect              = dialectScript + `printf %s "$dialect"`
)

// readFile reads a table of /etc/cron.d.
func readFile(ctx context.Context, host jobs.Host, spec schemas.Cron) (table, error) {
	entry, err := host.Inspect(ctx, schemas.CronDir+spec.File, jobs.Want{ContentUpTo: schemas.MaxEditedFile})
	exists := entry.Type != schemas.Missing
	switch {
	case err != nil:
		return table{}, err
	case exists && entry.Type != schemas.Regular:
		return table{}, schemas.Failf(schemas.CodeHost, "is not a file; remove it or choose another file")
	case exists && entry.Content == nil:
		return table{}, schemas.Failf(schemas.CodeTooLarge, "the file is past the limit of 64 MiB; choose another file")
	}
	// The answer that there is no cron is a failure, so that Lookup does not keep it.
	output, err := host.Lookup(ctx, whichDialect+`; [ "$dialect" ]`)
	found := table{
		dialect: schemas.CronDialect(output.Stdout), text: string(entry.Content),
		insecure: exists && (entry.UID != 0 || entry.Mode&othersWrite != 0),
	}
	found.write = func(ctx context.Context, text string) error {
		repair := found.insecure && spec.Ensure != schemas.Absent
		if repair && text != spec.Line(found.dialect)+"\n" {
			// Mending it would run as root whatever others have put there.
			return schemas.Failf(schemas.CodeHost,
				"cron ignores the file, since others than root can write it; check its other lines, then give it to root with mode 0644")
		}
		return writeFile(ctx, host, schemas.CronDir+spec.File, entry, text, repair || !exists)
	}
	return found, err
}

func writeFile(ctx context.Context, host jobs.Host, path string, old jobs.Entry, text string, secure bool) error {
	if text == "" && !old.Linked {
		_, err := jobs.Must(ctx, host.Change, "delete the file", jobs.Script("rm -f %s", path))
		return err
	}
	if old.Type == schemas.Missing {
		dir, err := host.Inspect(ctx, schemas.CronDir, jobs.Want{})
		if err != nil {
			return err
		}
		if dir.Type == schemas.Missing {
			return schemas.Failf(schemas.CodeUnsupported, "the host has no %s; leave file unset", schemas.CronDir)
		}
	}
	write := jobs.Write{Over: old, Content: strings.NewReader(text), Size: int64(len(text))}
	if secure {
		write.Mode, write.UID = new(fileMode), new(int64(0))
	}
	return host.WriteFile(ctx, path, write)
}
