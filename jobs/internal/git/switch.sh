# Brings the checkout to $commit, which it has fetched, and onto $branch if that is set. $ref is where the commit came from.
enter "$dir"
if [ "$force" ]; then
	options=--force
	rm -rf .git/rebase-merge .git/rebase-apply .git/BISECT_LOG || exit
else
	options=--no-overwrite-ignore
	! is_unfinished || exit 84
	set -- "^$commit"
	# A clone that somebody else has made may be at a tag that is on no branch.
	[ -f $fetched ] || set -- "$@" --not --tags --not
	! has_own_commits HEAD ${branch:+"refs/heads/$branch"} "$@" || exit 85
fi

if [ "$branch" ]; then set -- --no-track -B "$branch"; else set -- --detach; fi
check_out() { git checkout -q $options "$@" "$commit" --; }
# Even --force balks at a file that git was told to take for unchanged. A new index has no such marks.
check_out "$@" || { [ "$force" ] && git read-tree HEAD && check_out "$@"; } || exit
[ -z "$branch" ] || git update-ref "refs/remotes/origin/$branch" "$commit" || exit
if [ "$branch" ] && [ "$switched" ]; then
	git config "branch.$branch.remote" origin && git config "branch.$branch.merge" "$ref" || exit
fi
[ -z "$moved" ] || git config --replace-all remote.origin.url "$url" || exit
# A commit that was asked for by its id may be the checkout's own.
if [ "$ref" ]; then echo "$commit"; fi >>$fetched && describe
