package lab

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// ErrNoCommit says that the checkout lacks a commit, as a shallow clone or a source archive does.
var ErrNoCommit = errors.New("the checkout does not have the commit")

// commitScript gets the folder to fill, the checkout's git folder and the commit.
const commitScript = `mkdir -p "$1/source"
git --git-dir "$2" archive --output "$1/source.tar" "$3"
tar -xf "$1/source.tar" -C "$1/source"
go build -C "$1/source" -buildvcs=false -ldflags='-s -w' -o "$1" ./cmd/...
rm -r "$1/source" "$1/source.tar"`

// BuildCommit returns a folder with the provider and tfsystem as they were at a commit of this checkout. It is cached.
func BuildCommit(ctx context.Context, commit string) (string, error) {
	found, err := exec.CommandContext(ctx, "git", "rev-parse", "--path-format=absolute", "--git-common-dir", "--verify", commit+"^{commit}").Output()
	gitDir, hash, _ := strings.Cut(strings.TrimSpace(string(found)), "\n")
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return "", fmt.Errorf("%w %s", ErrNoCommit, commit)
	} else if err != nil {
		return "", err
	}
	return cached(ctx, "commit", commitScript, gitDir, hash)
}
