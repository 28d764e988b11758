package lab

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const bootstrapScript = `debootstrap --variant=minbase --include="$3" "$2" "$1" && rm "$1"/var/cache/apt/archives/*.deb`

// release is a suite of Debian, and the packages that hosts need of it.
type release struct{ suite, packages string }

const newerPackages = "openssh-server,sudo,systemd,systemd-sysv,dbus,procps,iproute2,python3,python3-venv,python3-pip," +
	"curl,wget,ca-certificates,gnupg,rpm,createrepo-c,acl,attr,unzip,xz-utils,git,locales,"

var (
	debian12 = release{"bookworm", "openssh-server,sudo,systemd,systemd-sysv,dbus,cron,procps,iproute2,fish,tcsh," +
		"busybox-static,dropbear-bin,python3,python3-venv,python3-pip,curl,wget,ca-certificates,gnupg," +
		"dnf,rpm,createrepo-c,acl,attr,unzip,xz-utils,git,locales"}
	debian13 = release{"trixie", newerPackages + "cron,sudo-rs,rust-coreutils,opendoas,zypper,pacman-package-manager,makepkg"}
	// No stable release has dnf 5.
	debianTesting = release{"testing", newerPackages + "cronie,dnf5,tzdata"}
)

var (
	//go:embed disk.sh
	diskScript string
	//go:embed busybox.sh
	busyBoxScript string
	//go:embed openrc.sh
	openRCScript string
	//go:embed servers.sh
	serversScript string
)

// Looked up at start, since tests point HOME elsewhere.
var userCache, errNoUserCache = os.UserCacheDir()

// BuildImages prepares the disks of some flavors, unless they are cached.
// Start does so too; doing it earlier keeps the wait out of a test's time limit.
func BuildImages(ctx context.Context, flavors ...Flavor) error {
	for _, flavor := range flavors {
		if build := systems[flavor].image; build != nil {
			if _, err := build(ctx); err != nil {
				return err
			}
		}
	}
	if !slices.Contains(flavors, Systemd) {
		return nil
	}
	_, err := serverPackages(ctx)
	return err
}

// tree is the release as debootstrap leaves it, with its package sources.
func (r release) tree(ctx context.Context) (string, error) {
	return cached(ctx, "base", bootstrapScript, r.suite, r.packages)
}

func (r release) disk(ctx context.Context) (string, error) {
	return derive(ctx, r.tree, "disk", diskScript, Password)
}

func busyBoxDisk(ctx context.Context) (string, error) {
	return derive(ctx, debian12.disk, "busybox", busyBoxScript)
}

func openRCLayers(ctx context.Context) (string, error) {
	top, err := derive(ctx, debian12.tree, "openrc", openRCScript)
	if err != nil {
		return "", err
	}
	disk, err := debian12.disk(ctx)
	return top + ":" + disk, err
}

func serverPackages(ctx context.Context) (string, error) {
	return derive(ctx, debian12.tree, "servers", serversScript)
}

// OfferServers gives a Debian 12 host a package source with HAProxy and PostgreSQL.
func (h *Host) OfferServers(ctx context.Context) error {
	dir, err := serverPackages(ctx)
	if err == nil {
		err = h.ShareAs(dir, "/usr/share/servers")
	}
	if err != nil {
		return err
	}
	return h.WriteFile("/etc/apt/sources.list.d/servers.list", []byte("deb [trusted=yes] file:/usr/share/servers ./\n"), 0o644)
}

// derive is cached for a script that gets another image as its second argument.
func derive(ctx context.Context, from func(context.Context) (string, error), name, script string, args ...string) (string, error) {
	base, err := from(ctx)
	if err != nil {
		return "", err
	}
	return cached(ctx, name, script, append([]string{base}, args...)...)
}

// cached returns the folder that script fills, which it gets as its first argument.
func cached(ctx context.Context, name, script string, args ...string) (string, error) {
	if errNoUserCache != nil {
		return "", errNoUserCache
	}
	key := sha256.Sum256([]byte(script + strings.Join(args, "\n")))
	dir := filepath.Join(userCache, "tfsystem", "lab", fmt.Sprintf("%s-%x", name, key[:6]))
	if exists(dir) {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", fmt.Errorf("waiting for another process to build %s: %w", dir, err)
	}
	defer lock.Close()
	if exists(dir) {
		return dir, nil
	}

	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	// In namespaces of its own, an interrupted build leaves no mount or process behind.
	isolated := []string{"--mount", "--pid", "--kill-child", "sh", "-ec", "umask 022\n" + script, name, partial}
	build := exec.CommandContext(ctx, "unshare", append(isolated, args...)...)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", dir, err, output[max(0, len(output)-2000):])
	}
	return dir, os.Rename(partial, dir)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
