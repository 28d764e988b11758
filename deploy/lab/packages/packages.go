// Package packages builds tiny packages on a lab host, with the host's own tools,
// and offers them from a repository on that host's disk.
package packages

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/schemas/shellwords"
)

// Format is a kind of package.
type Format string

// The formats. Zypp is an RPM for zypper. APK needs InstallAPK first, and Bottle needs InstallBrew.
const (
	Deb    Format = "deb"
	RPM    Format = "rpm"
	Zypp   Format = "zypp"
	Pacman Format = "pacman"
	APK    Format = "apk"
	Bottle Format = "bottle"
)

// Package describes one version of a package.
type Package struct {
	Name string
	// Version is in the format's own syntax. An RPM without a release gets "1".
	Version string
	// Files maps absolute paths to content. A file that starts with "#!" is executable,
	// and one under /etc is a configuration file. A Bottle's paths start at its keg.
	Files map[string]string
	// Depends and Provides are names, or in the format's own syntax. A Bottle provides nothing.
	Depends, Provides []string
	// Conflicts are the packages that cannot be installed beside it, and Obsoletes those whose place an RPM takes. A Bottle has neither.
	Conflicts, Obsoletes []string
	// Recommends are weak dependencies, which only a Deb and an RPM have.
	Recommends []string
	// AfterInstall is a shell script. A Bottle has none.
	AfterInstall string
	// Repository is "main" if empty.
	Repository string
}

// Dir is where a repository is on its host.
func Dir(format Format, repository string) string {
	return path.Join("/srv/packages", string(format), repository)
}

// Key is where a host has the public key that signs its repositories.
const Key = "/srv/packages/key.asc"

// keyScript makes that key, unless the host has it, and defines sign, which writes the signature of $1 to $2.
const keyScript = `export GNUPGHOME=/srv/packages/gnupg
if [ ! -e ` + Key + ` ]; then
	mkdir -m 700 "$GNUPGHOME"
	gpg -q --batch --passphrase '' --quick-generate-key lab rsa2048 sign never
	gpg --armor --export >` + Key + `
fi
sign() { gpg -q --batch --yes --detach-sign $3 --output "$2" "$1"; }
`

// builders return a script that packs the folder "root" into $dir and indexes that.
var builders = map[Format]func(Package) string{Deb: buildDeb, RPM: buildForDNF, Zypp: buildForZypper, Pacman: buildPacman, APK: buildAPK, Bottle: buildBottle}

// Publish adds packages to their repositories, and a new repository to the host's sources.
// Earlier versions stay on offer, except of a Bottle and for Pacman. It does not refresh the manager's index.
// The repositories of dnf 5, zypper and pacman are signed with Key.
func Publish(host *lab.Host, format Format, all ...Package) error {
	build, known := builders[format]
	if !known {
		return fmt.Errorf("packages: unknown format %q", format)
	}
	for _, p := range all {
		p.Repository = cmp.Or(p.Repository, "main")
		script := "set -e; umask 022\n" +
			assign("name", p.Name) + assign("version", p.Version) + assign("repository", p.Repository) + assign("dir", Dir(format, p.Repository)) +
			`work=$(mktemp -d); trap 'rm -rf "$work"' EXIT; cd "$work"; mkdir -p root "$dir"` + "\n"
		for file, content := range p.Files {
			script += write("root"+file, content)
		}
		if _, err := host.Run(script + build(p)); err != nil {
			return fmt.Errorf("packages: %s %s: %w", p.Name, p.Version, err)
		}
	}
	return nil
}

func assign(variable, value string) string { return variable + "=" + shellwords.Quote(value) + "\n" }

// write is a script that writes a file.
func write(file, content string) string {
	quoted := shellwords.Quote(file)
	script := fmt.Sprintf("mkdir -p %s; printf %%s %s >%s\n", shellwords.Quote(path.Dir(file)), shellwords.Quote(content), quoted)
	if strings.HasPrefix(content, "#!") {
		script += "chmod 755 " + quoted + "\n"
	}
	return script
}

// header is a line of a control file, or nothing if there are no values.
func header(name string, values []string) string {
	if len(values) == 0 {
		return ""
	}
	return name + ": " + strings.Join(values, ", ") + "\n"
}

func isConfig(file string) bool { return strings.HasPrefix(file, "/etc/") }
