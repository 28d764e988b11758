# Follows fetch.sh. Makes a checkout in $dir, which is missing or empty: of the branch or tag $name, or as fetch has it, or else of the default branch.
if [ "$name" ]; then set -- "--branch=$name"; elif [ "$ref$commit" ]; then set -- --no-checkout; else set --; fi
online -c advice.detachedHead=false clone -q --no-local --origin=origin ${depth:+--depth=$depth} "$@" -- "$url" "$dir" || exit
enter "$dir"
if [ "$1" = --no-checkout ]; then
	fetch
	git checkout -q --force --detach "$commit" -- || exit
fi
describe || exit 83
git rev-parse HEAD --tags >>$fetched
