package file

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file/internal/mirror"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// List runs a kinds.FileList.
var List = jobs.ReadOnly(listTree)

var findTypes = map[schemas.FileType]string{schemas.Regular: "f", schemas.Directory: "d", schemas.Symlink: "l"}

// findScript ends the search when head has had enough, so a huge tree costs no more than a large one. A depth of 0 is no bound.
func findScript(dir string, depth kinds.Depth, wanted kinds.Selection) string {
	script := jobs.Script("export LC_ALL=C; cd %s || exit\nfind . -xdev -mindepth 1", dir)
	if depth > 0 {
		script += fmt.Sprint(" -maxdepth ", min(depth, schemas.MaxPath))
	}
	script += jobs.Script(" -name %s -prune -o", "*"+schemas.LockSuffix)
	if wanted.Type != "" {
		script += " -type " + findTypes[schemas.FileType(wanted.Type)]
	}
	if len(wanted.Patterns) > 0 {
		tests := lists.Map(wanted.Patterns, func(pattern kinds.NamePattern) string { return jobs.Script("-name %s", string(pattern)) })
		script += ` \( ` + strings.Join(tests, " -o ") + ` \)`
	}
	if wanted.OlderThan != "" {
		script += fmt.Sprint(" -mmin +", wanted.OlderThan.Minutes())
	}
	if wanted.LargerThan != "" {
		script += fmt.Sprintf(" -type f -size +%dc", wanted.LargerThan.Bytes())
	}
	return script + fmt.Sprint(" -print0 | head -c ", schemas.MaxOutput)
}

// selectEntries names them from dir. It never answers with only a part.
func selectEntries(ctx context.Context, host jobs.Host, dir string, wanted kinds.Selection) ([]string, error) {
	if wanted.IsZero() {
		names, _, err := list(ctx, host, dir)
		return names, err
	}
	depth := kinds.Depth(1)
	if wanted.Recursive {
		depth = 0
	}
	output, err := host.Run(ctx, jobs.Command{Script: findScript(dir, depth, wanted)})
	if err := cmp.Or(err, output.ErrOnly().Err("list it")); err != nil {
		return nil, err
	}
	names := lists.Map(texts.NulEnded(string(output.Stdout)), func(name string) string { return strings.TrimPrefix(name, "./") })
	if len(output.Stdout) >= schemas.MaxOutput || len(names) > schemas.MaxTreeEntries {
		return nil, schemas.Failf(schemas.CodeTooLarge, "what it finds is past the limit of 100,000 entries, and 4 MiB of names; narrow the search")
	}
	slices.Sort(names)
	return names, mirror.ButForMissing(output).Err("list all of it")
}

func listTree(ctx context.Context, job jobs.Job, spec kinds.FileList) (listing kinds.Listing, err error) {
	switch top, err := job.Inspect(ctx, spec.Key(), jobs.Want{}); {
	case err != nil:
		return listing, err
	case top.Type != schemas.Directory:
		return listing, schemas.Failf(schemas.CodeNotFound, "there is no such directory; correct the path")
	}
	wanted := kinds.Selection{Type: kinds.EntryType(spec.Type), Patterns: []kinds.NamePattern{cmp.Or(spec.Pattern, "*")}}
	output, err := job.Run(ctx, jobs.Command{Script: findScript(spec.Key(), spec.MaxDepth, wanted)})
	if err := cmp.Or(err, output.ErrOnly().Err("list it")); err != nil {
		return listing, err
	}
	listing.Cut = len(output.Stdout) >= schemas.MaxOutput
	if !listing.Cut { // Or find may only be complaining of head.
		listing.Unread, _, _ = strings.Cut(output.ErrOnly().Tail(), "\n")
	}
	for _, name := range lists.Sorted(texts.NulEnded(string(output.Stdout))) {
		if name = path.Join(spec.Key(), name); !utf8.ValidString(name) {
			listing.Unread = cmp.Or(listing.Unread, fmt.Sprintf("the name %q is not UTF-8", name))
		} else {
			listing.Names = append(listing.Names, name)
		}
	}
	return listing, nil
}
