package packages

import (
	"errors"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
)

// Where InstallBrew puts Homebrew, and who owns it.
const (
	BrewPrefix = "/home/linuxbrew/.linuxbrew"
	BrewOwner  = "plain"
)

const brewSetup = `umask 022
ln -s "$tools/bin/ruby" "$tools/bin/bundle" "$tools/bin/git" /usr/bin/
git config --system safe.directory '*'
git config --system user.name lab
git config --system user.email lab@localhost
git config --system init.defaultBranch main

# Everything that "brew update" fetches from is on this disk.
origin=/srv/packages/homebrew
mkdir -p "$origin/brew" "$origin/core" "$prefix/etc/homebrew"
cp -R "$checkout/bin" "$checkout/Library" "$checkout/.gitignore" "$checkout/completions" "$checkout/manpages" "$origin/brew"
for name in brew core; do
	(cd "$origin/$name" && git init -q && git add -Af && git commit -q --allow-empty -m lab)
done
git -C "$origin/brew" tag "$(git -C "$checkout" describe --tags --abbrev=0)"
git clone -q "$origin/brew" "$prefix/Homebrew"
git clone -q "$origin/core" "$prefix/Homebrew/Library/Taps/homebrew/homebrew-core"
mkdir "$prefix/bin" "$prefix/Cellar"
ln -s ../Homebrew/bin/brew "$prefix/bin/brew"
printf 'HOMEBREW_%s\n' NO_ANALYTICS=1 NO_INSTALL_FROM_API=1 NO_REQUIRE_TAP_TRUST=1 \
	"BREW_GIT_REMOTE=$origin/brew" "CORE_GIT_REMOTE=$origin/core" >"$prefix/etc/homebrew/brew.env"
chown -R "$owner:" "$prefix"`

// InstallBrew gives a Debian host a copy of a git checkout of Homebrew that needs no network.
// tools is a folder with bin/ruby, bin/bundle and bin/git that work from there.
func InstallBrew(host *lab.Host, checkout, tools string) error {
	if err := errors.Join(host.Share(checkout), host.Share(tools)); err != nil {
		return err
	}
	_, err := host.Run("set -e\n" + assign("checkout", checkout) + assign("tools", tools) +
		assign("prefix", BrewPrefix) + assign("owner", BrewOwner) + brewSetup)
	return err
}

// buildBottle commits a formula to the tap lab/REPOSITORY, which the host has a clone of.
func buildBottle(p Package) string {
	class, depends := "", ""
	for word := range strings.SplitSeq(p.Name, "-") {
		class += strings.ToUpper(word[:1]) + word[1:]
	}
	for _, name := range p.Depends {
		depends += `depends_on "` + name + "\"\n"
	}
	return assign("class", class) + assign("depends", depends) + assign("prefix", BrewPrefix) + assign("owner", BrewOwner) +
		`formula() {
	printf '%s\n' "class $class < Formula" "url \"file://$dir/$name.tar.gz\"" "version \"$version\"" "$depends" "$@" end
}
mkdir -p "$name" root/.brew "$dir/Formula"
formula >"root/.brew/$name.rb"
echo '{"source": {"spec": "stable"}, "compiler": "gcc", "runtime_dependencies": []}' >root/INSTALL_RECEIPT.json
mv root "$name/$version"
bottle=$dir/$name-$version.all.bottle.tar.gz
tar -czf "$bottle" "$name"
formula 'bottle do' "root_url \"file://$dir\"" \
	"sha256 cellar: :any_skip_relocation, all: \"$(sha256sum <"$bottle" | cut -c-64)\"" end >"$dir/Formula/$name.rb"
cd "$dir"
git init -q
git add Formula
git commit -q -m "$name $version"
tap=$prefix/Homebrew/Library/Taps/lab/homebrew-$repository
[ -d "$tap" ] || runuser -u "$owner" -- git clone -q --no-hardlinks "$dir" "$tap"`
}
