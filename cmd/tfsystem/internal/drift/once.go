package drift

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/tfsystem/cmd/tfsystem/internal/address"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas/lists"
)

// Once runs one round, and prints it. It fails if any host or thing could not be read, whatever the others hold.
func (c *Checker) Once(ctx context.Context, out *output.Console, asJSON bool) (differs bool, _ error) {
	v, err := c.open(ctx)
	if err != nil {
		return false, err
	}
	defer v.close()
	if v.mistake != nil {
		return false, v.mistake
	}
	report, err := c.check(ctx, v)
	if err != nil {
		return false, err
	}
	var addresses *address.Book
	if c.hasModule() {
		addresses = address.Open(ctx)
	}
	if asJSON {
		report.printJSON(out, addresses)
	} else if rows := report.rows(addresses); len(rows) > 0 {
		out.Rows([]string{"HOST", "THING", "RESULT", "DETAIL"}, rows)
	}
	counts, names, failed := report.Counts(), []string{}, []string{}
	for _, host := range report.Hosts {
		names = append(names, host.Name)
		if host.Failure != "" || slices.ContainsFunc(host.Findings, func(finding Finding) bool { return finding.Result == Failed }) {
			failed = append(failed, host.Name)
		}
	}
	out.Note(fmt.Sprintf("%s; differs: %d, same: %d, not checked: %d, failed: %d",
		output.Count(len(lists.Unique(names)), "host"), counts[Differs], counts[Same], counts[Unchecked], counts[Failed]))
	if len(failed) > 0 {
		return false, fmt.Errorf("the check failed on %s; if a host no longer exists, take it out with: tfsystem drift HOST --forget", abbreviate(failed))
	}
	return counts[Differs] > 0, nil
}

func abbreviate(hosts []string) string { return lists.Abbreviate(lists.Unique(hosts), ", ", 3) }

func (r *Report) printJSON(out *output.Console, addresses *address.Book) {
	for _, host := range r.Hosts {
		for _, finding := range host.Findings {
			finding.Thing = addresses.Name(finding.Thing)
			out.JSON(finding)
		}
	}
}

// rows has what differs, then what failed, and then what was not checked, where hosts that are alike share a row.
func (r *Report) rows(addresses *address.Book) [][]string {
	type reason struct{ thing, detail string }
	var differing, failed, unchecked [][]string
	var reasons []reason
	hostsOf := map[reason][]string{}
	for _, host := range r.Hosts {
		if host.Failure != "" {
			failed = append(failed, []string{host.Name, "-", "failed", host.Failure})
		}
		for _, finding := range host.Findings {
			if finding.Result == Same || finding.Result == Failed && finding.Detail == host.Failure {
				continue
			}
			switch why := (reason{addresses.Name(finding.Thing).String(), finding.Detail}); finding.Result {
			case Differs:
				differing = append(differing, []string{host.Name, why.thing, "differs", why.detail})
			case Failed:
				failed = append(failed, []string{host.Name, why.thing, "failed", why.detail})
			default:
				if hostsOf[why] == nil {
					reasons = append(reasons, why)
				}
				hostsOf[why] = append(hostsOf[why], host.Name)
			}
		}
	}
	for _, why := range reasons {
		unchecked = append(unchecked, []string{abbreviate(hostsOf[why]), why.thing, "not checked", why.detail})
	}
	return slices.Concat(differing, failed, unchecked)
}
