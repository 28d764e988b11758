# Defines fetch, which sets $commit to the whole id of what is wanted: $ref, or else the commit $commit. No file of the checkout changes.
fetch() {
	deepen=
	[ -z "$depth" ] || [ ! -f .git/shallow ] || deepen=--depth=$depth
	if [ "$ref" ]; then
		online fetch -q --no-recurse-submodules $deepen -- "$url" "+$ref:refs/tfsystem/wanted" || exit
		commit=$(git rev-parse --verify 'refs/tfsystem/wanted^{commit}') || exit
		return
	fi
	id=$commit
	resolve() { commit=$(git rev-parse -q --verify "$id^{commit}"); }
	resolve && return
	# Servers give out a commit only by its whole id, and some not at all.
	online fetch -q --no-recurse-submodules $deepen -- "$url" "$id" 2>/dev/null && resolve && echo "$commit" >>$fetched && return
	deepen=
	[ ! -f .git/shallow ] || deepen=--unshallow
	online fetch -q --no-recurse-submodules $deepen -- "$url" '+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tfsystem/tags/*' || exit
	resolve || exit 83
}
