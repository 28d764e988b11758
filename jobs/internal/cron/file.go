package cron

import (
	"cmp"
	"context"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/crontab"
	"terraform.local/tfsystem/schemas/kinds"
)

const othersWrite schemas.Mode = 0o022

// readFile reads a table of /etc/cron.d.
func readFile(ctx context.Context, host jobs.Host, spec kinds.Cron) (table, error) {
	entry, err := host.Inspect(ctx, spec.ContentFile(), jobs.Want{ContentUpTo: schemas.MaxEditedFile})
	exists := entry.Type != schemas.Missing
	switch {
	case err != nil:
		return table{}, err
	case exists && entry.Type != schemas.Regular:
		return table{}, schemas.Failf(schemas.CodeHost, "is not a file; remove it or choose another file")
	case exists && entry.Content == nil:
		return table{}, schemas.Failf(schemas.CodeTooLarge, "the file is past the limit of 64 MiB; choose another file")
	}
	user := cmp.Or(spec.User, "root")
	output, err := host.Query(ctx, jobs.Script("table=%s real=%s user=%s\n", spec.ContentFile(), entry.Path, string(user))+
		dialectScript+accountScript+fileScript+`printf :%s "$dialect"`)
	words, dialect, _ := strings.Cut(string(output.Stdout), ":")
	found := table{
		dialect: crontab.Dialect(dialect), text: string(entry.Content), daemonCheck: parseDaemonCheck(words, string(user)),
		insecure: exists && (entry.UID != 0 || entry.Mode&othersWrite != 0),
	}
	found.write = func(ctx context.Context, host jobs.Host, text string) error {
		repair := found.insecure && spec.Ensure != schemas.Absent
		if repair && text != spec.Entry().Line(found.dialect)+"\n" {
			// Mending it would run as root whatever others have put there.
			return schemas.Failf(schemas.CodeHost,
				"cron ignores the file, since others than root can write it; check its other lines, then give it to root with mode 0600")
		}
		return writeFile(ctx, host, spec.ContentFile(), entry, text, repair || !exists)
	}
	return found, err
}

// checkFile says why cron would not run an entry of cron.d for the users or the other lines in its file.
func checkFile(ctx context.Context, host jobs.Host, text string, spec kinds.Cron) (obstacle string, err error) {
	if spec.User != "" && spec.User != "root" {
		if uid, err := jobs.Users.Find(ctx, host, string(spec.User)); uid == nil {
			return "the host has no user " + string(spec.User) + "; create it first", err
		}
	}
	return checkOtherLines(ctx, host, text, spec)
}

func writeFile(ctx context.Context, host jobs.Host, path string, old jobs.Entry, text string, secure bool) error {
	if text == "" && !old.Linked {
		return jobs.Remove(ctx, host, "the file", path)
	}
	if old.Type == schemas.Missing {
		dir, err := host.Inspect(ctx, kinds.CronDir, jobs.Want{})
		if err != nil {
			return err
		}
		if dir.Type == schemas.Missing {
			return schemas.Failf(schemas.CodeUnsupported, "the host has no %s; leave file unset", kinds.CronDir)
		}
	}
	write := jobs.Write{Over: old, Content: strings.NewReader(text), Size: int64(len(text))}
	if secure {
		write.Mode, write.UID = new(jobs.PrivateMode), new(int64(0))
	}
	return host.WriteFile(ctx, path, write)
}
