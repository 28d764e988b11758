package pkg

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
)

// aptSourcesScript prints, for each index of packages, the file that lists it, its source as apt names that, and whether the host has it.
const aptSourcesScript = `"$program" indextargets --no-release-info --format '$(SOURCESENTRY)|$(SITE) $(RELEASE) |$(FILENAME)' 'Created-By: Packages' |
while IFS='|' read -r entry source index; do
	set -- "$index"*
	if [ -e "$1" ]; then index=kept; else index=; fi
	printf '%s|%s|%s\n' "${entry%:*}" "$source" "$index"
done`

var aptComplaint = regexp.MustCompile(`(?m)^(?:E|Err):(.*)`)

// outdatedSources lists the files of the sources that a failed refresh complains of. It is empty unless each of those has an old index.
// Files are named in place of URLs, which may hold a token.
func outdatedSources(ctx context.Context, s *session, failed jobs.Output) (files []string, err error) {
	listing, err := s.read(ctx, aptSourcesScript)
	complaints := strings.Join(slices.Concat(captured(aptComplaint, failed.Stdout), captured(aptComplaint, failed.Stderr)), "\n")
	indexed := map[string]bool{}
	for line := range strings.SplitSeq(listing, "\n") {
		if row := strings.Split(line, "|"); len(row) == 3 && strings.Contains(complaints, row[1]) {
			files = appendNew(files, row[0])
			indexed[row[1]] = indexed[row[1]] || row[2] != ""
		}
	}
	for _, has := range indexed {
		if !has {
			return nil, err
		}
	}
	return files, err
}
