package git

import (
	"cmp"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
)

// facts are what the scripts print.
type facts struct {
	origin, commit, branch, own string
	// managed says that a job has cloned or changed the checkout before.
	managed, edited bool
	// answered says that all further lines are the repository's. defaultRef is the one that its HEAD names.
	answered   bool
	refs       map[string]string
	defaultRef string
}

var objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

func parseFacts(printed []byte) facts {
	f := facts{refs: map[string]string{}}
	for line := range strings.SplitSeq(string(printed), "\n") {
		if f.answered {
			f.addRef(line)
			continue
		}
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "origin":
			f.origin, _, _ = kinds.GitURL(rest).Split()
		case "head":
			f.commit = objectID.FindString(rest)
		case "own":
			f.own = rest
		case "managed":
			f.managed = true
		case "edited":
			f.edited = true
		case "answered":
			f.answered = true
		default:
			f.branch = cmp.Or(kinds.GitTarget{Ref: line}.Branch(), f.branch)
		}
	}
	return f
}

// addRef reads a line of git ls-remote. The server is not trusted to name a branch that is safe to pass on.
func (f *facts) addRef(line string) {
	value, name, _ := strings.Cut(line, "\t")
	target, symbolic := strings.CutPrefix(value, "ref: ")
	switch branch := (kinds.GitTarget{Ref: target}).Branch(); {
	case symbolic && name == "HEAD" && kinds.GitRef(branch).Check() == nil:
		f.defaultRef = target
	case objectID.MatchString(value):
		f.refs[name] = value
	}
}

// resolve returns what a ref stands for, or the zero value.
func (f facts) resolve(ref kinds.GitRef) kinds.GitTarget {
	id, whole := ref.AsCommit()
	if whole || id != "" && strings.HasPrefix(f.commit, id) {
		return kinds.GitTarget{Commit: id}
	}
	for _, name := range candidates(ref) {
		if commit := cmp.Or(f.refs[peeled(name)], f.refs[name]); commit != "" && name == "HEAD" {
			return kinds.GitTarget{Commit: commit, Ref: cmp.Or(f.defaultRef, name)}
		} else if commit != "" {
			return kinds.GitTarget{Commit: commit, Ref: name}
		}
	}
	return kinds.GitTarget{Commit: id}
}
