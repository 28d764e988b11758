package service

import (
	"cmp"
	"context"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// List runs a kinds.ServiceList.
var List = jobs.ReadOnly(listServices)

// listScript prints a name and a state on each line. Only list-units has the instances of templates.
const listScript = `type=%s
if [ -d /run/systemd/system ]; then
	systemctl list-units --all --full --plain --no-legend --type="$type" || exit
	systemctl list-unit-files --full --no-legend --type="$type" || [ $? -eq 1 ] # It found none.
elif [ -e /run/openrc/softlevel ]; then
	[ "$type" != service ] || rc-service --list
else
	exit 100
fi`

const noInitSystem = 100

func listServices(ctx context.Context, job jobs.Job, spec kinds.ServiceList) (listing kinds.Listing, err error) {
	output, err := job.Query(ctx, jobs.Script(listScript, string(cmp.Or(spec.Type, "service"))))
	if output.ExitCode == noInitSystem {
		return listing, errNoInitSystem
	}
	if err := cmp.Or(err, systemd{job}.failure(ctx, output, "list them")); err != nil {
		return listing, err
	}
	for line := range strings.Lines(string(output.Stdout)) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.Contains(fields[0], "@.") || len(fields) > 1 && (fields[1] == "not-found" || fields[1] == "alias") {
			continue
		}
		listing.Names = append(listing.Names, kinds.ServiceName(fields[0]).Clean())
	}
	listing.Names = lists.Sorted(listing.Names)
	return listing, nil
}
