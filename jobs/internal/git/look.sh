# Describes the checkout, and writes nothing. $edits and $removal ask for more.
enter "$dir"
printf 'origin '
git config --local --get remote.origin.url || { [ $? = 1 ] && echo; } || exit 82
[ ! -f $fetched ] || echo managed
describe

if [ "$edits" ]; then
	changes=$(git status --porcelain --untracked-files=no --ignore-submodules) || exit 82
	if [ "$changes" ] || is_unfinished; then echo edited; fi
fi

# Prints something that only this checkout has. A file that was deleted is no loss.
find_own() {
	changes=$(git status --porcelain --untracked-files=normal --ignored) || exit 82
	[ -z "$changes" ] || changes=$(printf '%s\n' "$changes" | grep -v '^ D ')
	case $changes in
	'') ;;
	'?? '* | '!! '*) echo 'files that git does not track' && return ;;
	*) echo 'local changes' && return ;;
	esac
	if is_unfinished; then echo 'an unfinished merge or rebase' && return; fi
	if git rev-parse -q --verify refs/stash >/dev/null; then echo 'a stash' && return; fi
	if has_own_commits --all HEAD; then echo 'local commits' && return; fi
	for file in .git/worktrees/* .git/modules/* .git/hooks/*; do
		case $file in *.sample | *'/*') ;; *) echo 'worktrees, submodules or hooks' && return ;; esac
	done
	# git status passes over the files that it was told to, and over what is in the folder of a submodule.
	git -c core.quotePath=false ls-files -v --stage | grep -v '^H 1[02]0' | while read -r tag _ _ _ file; do
		if [ "$tag" != H ] || { [ -e "$file" ] && [ "$(ls -A -- "$file")" ]; }; then echo 'files that git does not watch' && break; fi
	done
}
if [ "$removal" ]; then
	printf 'own '
	find_own
fi
