package project

import "os/exec"

// Commit is that of the folder's git checkout, or empty. It ends in -dirty if tracked files, or files of the configuration, differ from it.
func Commit(dir string) string {
	changes := make(chan []byte, 1)
	go func() {
		// This may run a checkout's filters, so git's distrust of another user's stands.
		printed, _ := exec.Command("git", "--no-optional-locks", "-C", dir, "status", "--porcelain", "--untracked-files=no").Output()
		changes <- printed
	}()
	commit := git(dir, "rev-parse", "--verify", "--quiet", "HEAD")
	if commit == "" {
		return ""
	}
	if len(<-changes) > 0 || hasUntrackedConfiguration(dir) {
		return commit + "-dirty"
	}
	return commit
}

// hasUntrackedConfiguration leaves out other new files, such as a saved plan.
func hasUntrackedConfiguration(dir string) bool {
	return git(dir, "-c", "core.fsmonitor=false", "ls-files", "--others", "--exclude-standard", "--", ":(glob)*.tf", ":(glob)*.tf.json", ":(glob)*.tofu") != ""
}
