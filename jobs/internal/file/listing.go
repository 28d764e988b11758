package file

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// List runs a kinds.FileList.
var List = jobs.ReadOnly(listTree)

var findTypes = map[schemas.FileType]string{schemas.Regular: "f", schemas.Directory: "d"}

// findScript ends the search when head has had enough, so a huge tree costs no more than a large one.
func findScript(spec kinds.FileList) string {
	script := jobs.Script("export LC_ALL=C; cd %s || exit\nfind . -xdev -mindepth 1", spec.Key())
	if spec.MaxDepth > 0 {
		script += fmt.Sprint(" -maxdepth ", min(spec.MaxDepth, schemas.MaxPath))
	}
	script += jobs.Script(" -name %s -prune -o -type %s -name %s -print0", "*"+schemas.LockSuffix, findTypes[spec.Type], string(cmp.Or(spec.Pattern, "*")))
	return script + fmt.Sprint(" | head -c ", schemas.MaxOutput)
}

func listTree(ctx context.Context, job jobs.Job, spec kinds.FileList) (listing kinds.Listing, err error) {
	switch top, err := job.Inspect(ctx, spec.Key(), jobs.Want{}); {
	case err != nil:
		return listing, err
	case top.Type != schemas.Directory:
		return listing, schemas.Failf(schemas.CodeNotFound, "there is no such directory; correct the path")
	}
	output, err := job.Run(ctx, jobs.Command{Script: findScript(spec)})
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
