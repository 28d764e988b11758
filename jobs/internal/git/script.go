package git

import (
	"context"
	_ "embed"
	"net/url"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

var (
	//go:embed common.sh
	commonScript string
	//go:embed look.sh
	lookScript string
	//go:embed fetch.sh
	fetchScript string
	//go:embed clone.sh
	cloneScript string
	//go:embed switch.sh
	switchScript string
)

// Exit codes of the scripts.
const (
	exitNoCheckout = 80
	exitForeign    = 81
	exitUnreadable = 82
	exitNoCommit   = 83
	exitUnfinished = 84
	exitOwnCommits = 85
	exitNoGit      = 127
)

const noRef = "the repository has no branch, tag or commit that ref names; correct ref or url"

var (
	errNoGit = schemas.Failf(schemas.CodeUnsupported, "the host has no git; install that package, and let this resource depend on it")
	errNoRef = schemas.Failf(schemas.CodeNotFound, noRef)

	exitErrors = map[int]error{
		exitNoCheckout: schemas.Failf(schemas.CodeHost, "is neither empty nor a git checkout, so it was left alone; move it away, or choose another path"),
		exitForeign:    schemas.Failf(schemas.CodeHost, "its .git belongs to another account than the directory, so git was not run in it; give all of it one owner"),
		exitNoCommit:   errNoRef,
		exitUnfinished: schemas.Failf(schemas.CodeHost, "has an unfinished merge or rebase, so it was left alone; finish that, or set force = true to discard it"),
		exitOwnCommits: schemas.Failf(schemas.CodeHost, "has commits that the repository lacks, so it was left alone; push them, or set force = true to discard them"),
		exitNoGit:      errNoGit,
	}

	causes = []jobs.Cause{
		jobs.Because(`would be (overwritten|removed)|would lose untracked|not uptodate|resolve your current index`, schemas.CodeHost,
			"local changes or files are in the way, so it was left alone; move them away, or set force = true to discard them"),
		jobs.Because(`Remote branch \S+ not found in upstream`, schemas.CodeNotFound, noRef),
		jobs.Because(`Host key verification failed`, schemas.CodeHost,
			"the server's SSH host key is unknown or has changed; put it in the account's known_hosts, or in /etc/ssh/ssh_known_hosts"),
		jobs.Because(`Permission denied \(|Authentication failed|could not read (Username|Password)|returned error: 40[13]`, schemas.CodeHost,
			"the server refuses the login, or has no such repository; check the credentials in url, or the account's SSH key"),
		jobs.Because(`(?i)certificate`, schemas.CodeHost, "the host does not trust the server's certificate; check url, or add its authority to the host's ca-certificates"),
		jobs.Because(`dubious ownership|unsafe repository`, schemas.CodeHost, "the repository at url belongs to another account; add it to git's safe.directory, or set user"),
		jobs.Because(`\.lock': File exists`, schemas.CodeHost, "git is at work in it, or was killed there; if none runs, delete the lock file"),
		jobs.Because(`does not appear to be a git repo|epository .*(not found|does not exist)`, schemas.CodeNotFound, "there is no repository at url"),
		jobs.Because(`unable to (access|connect|look up)|Could not resolve|Connection (refused|timed out)`, schemas.CodeHost, "the host cannot reach the repository; check url"),
	}
)

// failure is nil if a script has succeeded. What it has printed is left out, for that may have the credentials of a clone made by hand.
func failure(output jobs.Output, doing string) error {
	if err := exitErrors[output.ExitCode]; err != nil {
		return err
	}
	return output.ErrOnly().Err(doing, causes...)
}

// runner runs the scripts about one checkout.
type runner struct {
	host jobs.Host
	spec kinds.Git
	dir  string
	// user is empty if the job acts as the checkout's owner already.
	user string
}

// variables has the settings of a script, by name.
type variables map[string]string

func (r runner) script(script string, more variables) string {
	bare, _, _ := r.spec.URL.Split()
	text := jobs.Script("dir=%s url=%s\n", r.dir, bare) + "server= depth= force= edits= removal= ref= commit= name= branch= switched= moved=\n"
	if r.spec.Depth != nil {
		text += jobs.Script("depth=%s\n", strconv.FormatInt(int64(*r.spec.Depth), 10))
	}
	for _, name := range lists.Keys(more) {
		text += name + jobs.Script("=%s\n", more[name])
	}
	return text + commonScript + script
}

// online runs a script that may ask the repository. It is stopped when ctx ends.
func (r runner) online(ctx context.Context, script string, more variables) (jobs.Output, error) {
	command := jobs.Command{User: r.user, Dir: "/", Online: true}
	if bare, user, password := r.spec.URL.Split(); user+password != "" {
		server, err := url.Parse(bare)
		if err != nil {
			return jobs.Output{}, r.spec.URL.Check() // The parser's own error quotes it.
		}
		more["server"] = server.Scheme + "://" + server.Host
		command.Env = map[string]string{"TFSYSTEM_GIT_USER": user, "TFSYSTEM_GIT_PASSWORD": password}
	}
	command.Script = r.script(script, more)
	return r.host.Run(ctx, command)
}

// transaction is a script that is not cut short, whatever becomes of the job.
func (r runner) transaction(script string, more variables) jobs.Command {
	return jobs.Command{Script: r.script(script, more), User: r.user, Dir: "/", Finish: true}
}

// isBrief reports whether the checkout's files can be read or deleted without a session: as the job's account, and in moments.
func (r runner) isBrief(ctx context.Context) bool {
	const small = 128 << 10 // About 1,500 files.
	if r.user != "" {
		return false
	}
	index, err := r.host.Inspect(ctx, r.dir+"/.git/index", jobs.Want{})
	return err == nil && index.Type == schemas.Regular && index.Size <= small
}

// flag is a condition as a script has it.
func flag(set bool) string {
	if set {
		return "yes"
	}
	return ""
}

// askScript lists the refs that a spec's may stand for.
func askScript(ref kinds.GitRef) string {
	return "ask " + shellwords.Join(append(candidates(ref), lists.Map(candidates(ref), peeled)...)...)
}

// candidates are the full names that a ref may have, the likeliest first.
func candidates(ref kinds.GitRef) []string {
	switch name := string(ref); {
	case name == "" || name == "HEAD":
		return []string{"HEAD"}
	case strings.HasPrefix(name, "refs/"):
		return []string{name}
	default:
		return []string{"refs/heads/" + name, "refs/tags/" + name}
	}
}

// peeled names the commit of an annotated tag.
func peeled(name string) string { return name + "^{}" }
