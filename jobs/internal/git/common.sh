# Starts each script. $dir is the checkout, and $url has no credentials.
# Those are in $TFSYSTEM_GIT_USER and $TFSYSTEM_GIT_PASSWORD if $server is set, and only that server gets them.
PATH=$PATH:/usr/local/bin:/opt/homebrew/bin
export LC_ALL=C GIT_TERMINAL_PROMPT=0 GIT_ASKPASS= SSH_ASKPASS= SSH_ASKPASS_REQUIRE=never GCM_INTERACTIVE=never GIT_OPTIONAL_LOCKS=0 \
	GIT_ALLOW_PROTOCOL=file:git:http:https:ssh GIT_HTTP_LOW_SPEED_LIMIT=1 GIT_HTTP_LOW_SPEED_TIME=60 GIT_SSH_VARIANT=ssh
# With SUDO_UID, root's git would trust the repositories of the account that logged in.
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE SUDO_UID
command -v git >/dev/null || exit 127

git() {
	[ -z "$server" ] || set -- -c credential.helper= \
		-c "credential.$server.helper="'!f() { printf "username=%s\npassword=%s\n" "$TFSYSTEM_GIT_USER" "$TFSYSTEM_GIT_PASSWORD"; }; f' "$@"
	command git -c core.hooksPath=/dev/null -c core.fsmonitor= -c gc.autoDetach=false -c maintenance.autoDetach=false -c submodule.recurse=false "$@"
}

# Is git for a command that may use the network.
online() {
	case $url in
	/* | file://* | http://* | https://* | git://*) git "$@" ;;
	*) (
		export GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-$(git config core.sshCommand || echo ssh)} -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=30 -o ServerAliveInterval=20"
		git "$@"
	) ;;
	esac
}

# Goes into a checkout, if no other account can have put anything in it for git to run. Git then looks for no other.
enter() {
	cd "$1" || exit
	[ -d .git ] && [ ! -L .git ] && [ -f .git/config ] || exit 80
	[ -O . ] && [ -O .git ] && [ -O .git/config ] || exit 81
	export GIT_DIR=.git GIT_WORK_TREE=.
}

# Lists the commits that came from the repository. After a forced push, or in a shallow clone, no ref shows that.
fetched=.git/tfsystem-fetched

# Succeeds if the revisions lead to a commit that did not come from the repository, or if that cannot be told.
has_own_commits() {
	own=$({ [ ! -f $fetched ] || while read -r id; do echo "^$id"; done <$fetched; } |
		git rev-list --max-count=1 --ignore-missing --stdin "$@" --not --remotes=origin --glob=refs/tfsystem) || return 0
	[ "$own" ]
}

is_unfinished() {
	for file in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD BISECT_LOG rebase-merge rebase-apply; do
		[ ! -e .git/$file ] || return 0
	done
	false
}

# Prints the commit, and the branch on the next line.
describe() {
	printf 'head '
	git rev-parse HEAD --symbolic-full-name HEAD 2>/dev/null || { echo && false; }
}

# Prints what the repository has under the names that a ref may stand for.
ask() {
	echo answered
	online ls-remote --symref -- "$url" "$@"
}
