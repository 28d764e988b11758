// Command dist builds a release: the provider as a registry wants it, an archive of both programs
// for people, and a Debian package. Run it from the top of the checkout, as make dist does.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	provider  = "terraform-provider-system"
	companion = "tfsystem"
	// manifest tells a registry which plugin protocol the provider speaks.
	manifest = `{"version": 1, "metadata": {"protocol_versions": ["6.0"]}}` + "\n"
)

var (
	platforms = []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"}
	semantic  = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`)
)

// A release is one version, built into dir by way of scratch.
type release struct{ version, dir, scratch string }

func main() {
	log.SetFlags(0)
	var r release
	flag.StringVar(&r.version, "version", "", "the `version` to build, such as 1.2.3")
	flag.StringVar(&r.dir, "dir", "dist", "the `folder` to write to")
	flag.Parse()
	if flag.NArg() > 0 {
		platforms = flag.Args()
	}
	r.version = strings.TrimPrefix(r.version, "v")
	if err := r.build(); err != nil {
		log.Fatal("dist: ", err)
	}
}

func (r release) build() (err error) {
	if !semantic.MatchString(r.version) {
		return fmt.Errorf("the version must look like 1.2.3 or 1.2.3-rc.1, not %q", r.version)
	}
	if r.scratch, err = os.MkdirTemp("", "tfsystem-dist-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	forRegistry, forPeople := []string{r.path(provider, "manifest.json")}, []string{}
	if err := os.WriteFile(forRegistry[0], []byte(manifest), 0o644); err != nil {
		return err
	}
	for _, platform := range platforms {
		log.Printf("building %s for %s", r.version, platform)
		programs, err := r.compile(platform)
		if err != nil {
			return err
		}
		plugin, bundle := r.path(provider, platform+".zip"), r.path(companion, platform+".tar.gz")
		err = errors.Join(
			writeZip(plugin, provider+"_v"+r.version, filepath.Join(programs, provider)),
			writeTar(bundle, filepath.Join(programs, companion), filepath.Join(programs, provider), "README.md"))
		if err != nil {
			return err
		}
		forRegistry, forPeople = append(forRegistry, plugin), append(forPeople, bundle)
		if arch, linux := strings.CutPrefix(platform, "linux_"); linux {
			if err := r.writeCompletions(); err != nil {
				return err
			}
			deb, err := r.debian(arch, filepath.Join(programs, companion))
			if err != nil {
				return err
			}
			forPeople = append(forPeople, deb)
		}
	}
	// Two lists, since Terraform copies every line of the provider's into lock files.
	return errors.Join(writeSums(r.path(provider, "SHA256SUMS"), forRegistry), writeSums(r.path(companion, "SHA256SUMS"), forPeople))
}

func (r release) path(product, suffix string) string {
	return filepath.Join(r.dir, product+"_"+r.version+"_"+suffix)
}

// compile returns the folder that holds both programs.
func (r release) compile(platform string) (string, error) {
	system, arch, _ := strings.Cut(platform, "_")
	if system == "" || arch == "" {
		return "", fmt.Errorf("a platform looks like linux_amd64, not %q", platform)
	}
	programs := filepath.Join(r.scratch, platform)
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -X terraform.local/tfsystem/cmd/internal/version.Version="+r.version,
		"-o", programs+"/", "./cmd/"+provider, "./cmd/"+companion)
	build.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch})
	return programs, runTool(build)
}

func runTool(cmd *exec.Cmd) error {
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w", cmd.Args[0], cmd.Args[1], err)
	}
	return nil
}
