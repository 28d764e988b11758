# Follows fetch.sh. Makes a checkout in $dir, which is missing or empty: of the branch or tag $name, or as fetch has it.
set -- --no-checkout
[ -z "$name" ] || set -- "--branch=$name"
online -c advice.detachedHead=false clone -q --no-local --origin=origin ${depth:+--depth=$depth} "$@" -- "$url" "$dir" || exit
enter "$dir"
if [ -z "$name" ]; then
	fetch
	git checkout -q --force --detach "$commit" -- || exit
fi
git rev-parse HEAD --tags >>$fetched && describe
