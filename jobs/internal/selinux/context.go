package selinux

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Context runs a kinds.SELinuxContext.
var Context = jobs.Convergent(observeContext, convergeContext)

// label is a security context. One that leaves files unlabelled has only a kind, which is <<none>>.
type label struct{ user, kind, level string }

func parseLabel(text string) label {
	parts := append(strings.SplitN(text, ":", 4), "")
	if len(parts) < 4 {
		return label{kind: text}
	}
	return label{parts[0], parts[2], parts[3]}
}

// fileContext is a local one. Of those that match a path, the last wins.
type fileContext struct {
	pattern string
	// sort is that of the files, as in -d, and empty for all.
	sort string
	label
}

func parseContexts(text string) (all []fileContext) {
	for _, line := range texts.Significant(text) {
		switch words := strings.Fields(line); len(words) {
		case 2:
			all = append(all, fileContext{words[0], "", parseLabel(words[1])})
		case 3:
			all = append(all, fileContext{words[0], words[1], parseLabel(words[2])})
		}
	}
	return all
}

func (c fileContext) matches(at string) bool {
	whole, err := regexp.Compile("^(?:" + c.pattern + ")$")
	return err == nil && whole.MatchString(at)
}

// stem is the text with which every match starts. A plain pattern is all stem, and wins wherever it stands.
func (c fileContext) stem() (stem string, plain bool) {
	parsed, err := syntax.Parse(c.pattern, syntax.Perl)
	if err != nil {
		return "/", false
	}
	plain = parsed.Op == syntax.OpLiteral
	if parsed.Op == syntax.OpConcat {
		parsed = parsed.Sub[0]
	}
	if parsed.Op != syntax.OpLiteral || parsed.Flags&syntax.FoldCase != 0 {
		return "/", false
	}
	return string(parsed.Rune), plain && !strings.Contains(c.pattern, `\`)
}

// top is a path at or beneath which all matches lie.
func (c fileContext) top() string {
	stem, _ := c.stem()
	if rest := strings.TrimPrefix(c.pattern, regexp.QuoteMeta(stem)); rest == "" || rest == "(/.*)?" {
		return path.Clean(stem)
	}
	return path.Dir(stem)
}

// mustFollow reports whether c is the narrower of two that overlap.
func (c fileContext) mustFollow(wider fileContext) bool {
	stem, plain := c.stem()
	widerStem, _ := wider.stem()
	return !plain && len(stem) > len(widerStem) && strings.HasPrefix(stem, widerStem) && (wider.matches(stem) || wider.matches(stem+"x"))
}

// addition and removal are lines for semanage import.
func (c fileContext) addition() string {
	line := "fcontext -a -t " + c.kind
	if c.user != "" {
		line += " -s " + c.user
	}
	if c.level != "" {
		line += " -r " + c.level
	}
	return line + c.operands()
}

func (c fileContext) removal() string { return "fcontext -d" + c.operands() }

func (c fileContext) operands() string {
	sort := cmp.Or(map[string]string{"": "a", "--": "f"}[c.sort], strings.TrimPrefix(c.sort, "-"))
	return " -f " + sort + " '" + c.pattern + "'\n"
}

// readContexts also returns the place of the spec's own, or -1.
func readContexts(ctx context.Context, host jobs.Host, spec kinds.SELinuxContext) (all []fileContext, own int, _ error) {
	printed, err := read(ctx, host, `show "$config/contexts/files/file_contexts.local"`)
	all = parseContexts(printed)
	return all, slices.IndexFunc(all, func(c fileContext) bool { return c.pattern == spec.Key() && c.sort == "" }), err
}

func observeContext(ctx context.Context, job jobs.Job, spec kinds.SELinuxContext) (found kinds.SELinuxContextState, _ error) {
	all, at, err := readContexts(ctx, job, spec)
	if err != nil || at < 0 {
		return found, err
	}
	own := all[at]
	found.Exists, found.Type = true, own.kind
	for _, later := range all[at+1:] {
		if later.kind != own.kind && own.mustFollow(later) {
			found.OverriddenBy = later.pattern
		}
	}
	if own.matches(own.top()) {
		found.Mislabeled, err = job.Mislabeled(ctx, own.top())
	}
	return found, err
}

// relabelScript comes to the top last, so that a plan sees when it was cut short. Without -F, restorecon
// would leave the types that the policy lets users choose.
const relabelScript = `top=%s pattern=%s
[ -e "$top" ] || [ -L "$top" ] || exit 0
syntax=-P; echo | grep -qP '' 2>/dev/null || syntax=-E
if [ "$top" = / ]; then for top in /* /.[!.]*; do case $top in /proc | /sys) ;; *) set -- "$@" "$top" ;; esac; done; else set -- "$top"; fi
find "$@" -depth -print0 2>/dev/null | grep -zx $syntax -e "$pattern" | xargs -0r restorecon -Fi`

func convergeContext(ctx context.Context, job jobs.Job, spec kinds.SELinuxContext, found kinds.SELinuxContextState) error {
	all, at, err := readContexts(ctx, job, spec)
	if err != nil {
		return err
	}
	own, script := fileContext{pattern: spec.Key(), label: label{kind: cmp.Or(string(spec.Type), found.Type)}}, semanageScript
	switch {
	case spec.Ensure == schemas.Absent:
		script += jobs.Script("semanage fcontext -d %s || exit\n", own.pattern)
	case at < 0 || found.OverriddenBy != "":
		script += jobs.Script(importScript, makeLast(all, at, own), own.addition())
	case own.kind != found.Type:
		script += jobs.Script("semanage fcontext -m -t %s %s || exit\n", own.kind, own.pattern)
	}
	return change(ctx, job, "set the type of the files", script+jobs.Script(relabelScript, own.top(), own.pattern))
}

// importScript makes its changes in one step. Older releases must be told to modify a pattern that the policy has.
const importScript = `lines=%s own=%s
said=$(printf %%s "$lines" | semanage import 2>&1) || case $said in
	*'already defined'*) printf %%s "${lines%%%%"$own"*}fcontext -m${own#fcontext -a}${lines#*"$own"}" | semanage import || exit ;;
	*) printf '%%s\n' "$said" >&2; exit 1 ;;
esac
`

// makeLast adds own after all others, and then moves the narrower ones after that.
func makeLast(all []fileContext, at int, own fileContext) (lines string) {
	if at >= 0 {
		lines = own.removal()
	}
	lines += own.addition()
	moved := []fileContext{own}
	for _, c := range all {
		if slices.ContainsFunc(moved, c.mustFollow) {
			lines, moved = lines+c.removal()+c.addition(), append(moved, c)
		}
	}
	return lines
}
