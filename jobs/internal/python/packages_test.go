package python_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/deploy/lab/wheels"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pypkg"
)

const (
	pythonLinks = "/srv/our wheels, v2"
	pythonVenv  = "/opt/my app/venv"
)

// pythonHost is a host with pip, uv and a folder of wheels.
type pythonHost struct {
	rig.Rig
	manager kinds.PythonManager
}

func installUV(r rig.Rig) {
	r.T.Helper()
	uv, err := exec.LookPath("uv")
	labtest.Require(r.T, err == nil, "needs uv on PATH")
	uv, err = filepath.EvalSymlinks(uv)
	r.Must(err)
	r.Must(r.Host.ShareAs(uv, "/usr/bin/uv"))
}

func putWheels(r rig.Rig) {
	r.T.Helper()
	r.Must(wheels.Put(r.Host, pythonLinks,
		wheels.Wheel{Name: "foo-bar", Version: "1.0.0", Source: "print(1)"},
		wheels.Wheel{Name: "foo-bar", Version: "2.0", Source: "print(2)"},
		wheels.Wheel{Name: "app", Version: "1", Requires: []string{"Base (>=1)", `plugin; extra == "more"`, `never; python_version < "3"`}},
		wheels.Wheel{Name: "base", Version: "1"},
		wheels.Wheel{Name: "plugin", Version: "1"},
	))
}

func newPythonHost(t *testing.T, manager kinds.PythonManager) *pythonHost {
	t.Helper()
	r := rig.Start(t, lab.Options{})
	if manager == kinds.UV {
		installUV(r)
	}
	putWheels(r)
	return &pythonHost{r, manager}
}

func (s *pythonHost) spec(version string, names ...string) kinds.PythonPackages {
	return kinds.PythonPackages{Names: names, Version: pypkg.Specifier(version), Manager: s.manager, Virtualenv: pythonVenv, FindLinks: []string{pythonLinks}}
}

func (s *pythonHost) expectDrift(spec kinds.PythonPackages, want ...schemas.Drift) {
	s.T.Helper()
	if result := s.Observe(spec); result.Failure != nil || !slices.Equal(result.Drift, want) {
		s.T.Fatalf("got the drift %q (%#v), want %q", result.Drift, result.Failure, want)
	}
}

// expectRefusal returns all that the user would read.
func (s *pythonHost) expectRefusal(spec kinds.PythonPackages, code schemas.Code, message, detail string) string {
	s.T.Helper()
	result := s.Converge(spec)
	s.ExpectFailure(result, code)
	if !strings.Contains(result.Failure.Message, message) || !strings.Contains(result.Failure.Detail, detail) {
		s.T.Fatalf("got %#v, want %q and %q", result.Failure, message, detail)
	}
	return result.Failure.Message + "\n" + result.Failure.Detail
}

// sh runs a script that must succeed, with the virtualenv in $venv.
func (s *pythonHost) sh(script string) {
	s.T.Helper()
	_, err := s.Host.Run("set -e; venv='" + pythonVenv + "'; " + script)
	s.Must(err)
}

// One virtualenv serves all of a manager's checks, as putting pip into one takes seconds.
func TestPythonPackages(t *testing.T) {
	for _, manager := range []kinds.PythonManager{kinds.Pip, kinds.UV} {
		t.Run(string(manager), func(t *testing.T) {
			t.Parallel()
			s := newPythonHost(t, manager)

			// Two at once, before even the parent is there to hold a lock.
			makers := 0
			for _, result := range s.DoAll(s.Request(schemas.Converge, s.spec("1.0", "foo-bar")), s.Request(schemas.Converge, s.spec("", "app"))) {
				s.ExpectStatus(result, schemas.Changed)
				if rig.Before[kinds.PythonState](s.Rig, result).MissingFrom == "/opt/my app" {
					makers++
				}
			}
			if makers != 1 {
				t.Fatalf("%d jobs made the virtualenv", makers)
			}
			s.expectDrift(s.spec("1", "Foo_Bar"))
			s.expectDrift(s.spec("2", "Foo_Bar"), "foo-bar version")
			for _, version := range []string{"2", "1"} {
				s.Changes(s.spec(version, "foo.bar"))
				s.sh(`test "$("$venv/bin/python" -Bm foo_bar)" = ` + version)
			}

			s.followsRangesAndRequirements()

			// An extra, an installation that was cut off and a lost interpreter are mended together.
			s.expectDrift(s.spec("", "app[More]"), "plugin missing")
			s.sh(`rm "$venv"/lib/*/site-packages/base-1.dist-info/RECORD; ln -sf /gone "$venv/bin/python"`)
			s.expectDrift(s.spec("", "app"), "virtualenv broken", "base missing")
			s.Changes(s.spec("", "app[More]"))
			s.sh(`"$venv/bin/python" -c 'import app, base, plugin'`)

			s.expectRefusal(s.spec("", "nonesuch"), schemas.CodeNotFound, "check the name", "nonesuch")
			system := s.spec("", "base")
			system.Virtualenv = ""
			s.expectRefusal(system, schemas.CodeUnsupported, "set virtualenv", "externally")
			s.installFromPrivateIndex()

			// What another package requires stays, and so does a virtualenv with others' packages or files.
			undo := kinds.PythonPackages{
				Ensure: schemas.Absent, Manager: manager, Virtualenv: pythonVenv, Dismantle: true, PruneTo: "/opt/my app",
				Release: []string{"base", "foo-bar", "private"},
			}
			s.Changes(undo)
			s.expectDrift(s.spec("", "app", "foo-bar"), "foo-bar missing")
			undo.Release, undo.Dependencies = []string{"app"}, []string{"base", "plugin"}
			s.sh(`touch "$venv/bin/mine"`)
			s.Changes(undo)
			s.sh(`test -e "$venv/pyvenv.cfg"; rm "$venv/bin/mine"`)
			s.Changes(undo)
			s.sh(`test ! -e '/opt/my app'`)
		})
	}
}

func (s *pythonHost) installFromPrivateIndex() {
	const password = "s3cret/p@ssword"
	// Each source package makes pip start itself again, to install what builds that.
	private, builder, tool := wheels.Wheel{Name: "private", Version: "1"}, wheels.Wheel{Name: "builder", Version: "1"}, wheels.Wheel{Name: "tool", Version: "1"}
	names := map[string]string{"private": private.SourceName(), "builder": builder.SourceName(), "tool": tool.FileName()}
	files := map[string][]byte{
		private.SourceName(): private.SourceBytes("builder"), builder.SourceName(): builder.SourceBytes("tool"), tool.FileName(): tool.Bytes(),
	}
	var onCommandLine atomic.Bool
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lines, _ := s.Host.Run("cat /proc/[0-9]*/cmdline"); strings.Contains(lines, "s3cret") || strings.Contains(lines, "t0ken") {
			onCommandLine.Store(true)
		}
		switch _, given, _ := r.BasicAuth(); {
		case given != password:
			w.WriteHeader(http.StatusUnauthorized)
		case names[path.Base(r.URL.Path)] != "":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, `<!DOCTYPE html><a href="/%s">%[1]s</a>`, names[path.Base(r.URL.Path)])
		case path.Base(r.URL.Path) == "links":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, "<!DOCTYPE html>")
		case files[path.Base(r.URL.Path)] != nil:
			_, _ = w.Write(files[path.Base(r.URL.Path)])
		default:
			http.NotFound(w, r)
		}
	}))
	defer index.Close()

	spec := s.spec("9", "private")
	spec.FindLinks = []string{index.URL + "/t0ken/links"}
	spec.IndexURL = kinds.IndexURL((&url.URL{Scheme: "http", User: url.UserPassword("ci", password), Host: index.Listener.Addr().String(), Path: "/t0ken/simple"}).String())
	failure := s.expectRefusal(spec, schemas.CodeNotFound, "index_url", "private")
	spec.Version = "1"
	s.Changes(spec)
	s.sh("! grep -rqs s3cret /tmp")
	logged, err := scenario.FindMarker("s3cret%2Fp", s.DataDir)
	s.Must(err)
	if len(logged) > 0 || onCommandLine.Load() || strings.Contains(failure, "s3cret") {
		s.T.Errorf("the password is in the history %q, on a command line (%v) or in %q", logged, onCommandLine.Load(), failure)
	}
}

func TestPythonEnvironments(t *testing.T) {
	t.Parallel()
	s := newPythonHost(t, kinds.UV)

	s.ExpectStatus(s.Converge(s.spec("")), schemas.Unchanged)

	// A first install that fails leaves nothing, and a directory that was there stays.
	s.expectRefusal(s.spec("", "nonesuch"), schemas.CodeNotFound, "", "nonesuch")
	s.sh(`test ! -e '/opt/my app'; mkdir -p "$venv"`)
	s.expectRefusal(s.spec("", "nonesuch"), schemas.CodeNotFound, "", "nonesuch")
	s.sh(`test -d "$venv"; test -z "$(ls -A "$venv")"; touch "$venv/data"`)
	s.expectRefusal(s.spec("", "base"), schemas.CodeHost, "is not a virtualenv", "")

	// A virtualenv that cannot be read is not an empty one.
	s.sh(`rm "$venv/data"`)
	s.Changes(s.spec("", "base"))
	for _, closed := range []string{`"$venv"/lib/*/site-packages`, `"$venv/lib"`, `"$venv"`, `"$venv/.."`} {
		s.sh("chmod 700 " + closed)
		s.ExpectFailure(s.As("plain").Observe(s.spec("", "base")), schemas.CodePermission)
	}

	// A system Python that is not externally managed takes packages from either manager.
	s.sh("rm /usr/lib/python3*/EXTERNALLY-MANAGED")
	for _, manager := range []kinds.PythonManager{kinds.Pip, kinds.UV} {
		system := kinds.PythonPackages{Names: []string{"base"}, Manager: manager, FindLinks: []string{pythonLinks}}
		s.Changes(system)
		s.sh("python3 -c 'import base'")
		system.Ensure = schemas.Absent
		s.Changes(system)
	}
	s.expectDrift(kinds.PythonPackages{Names: []string{"DBus.Python"}}) // Debian's, with an egg-info.

	s.sh("umount /usr/bin/uv; rm /usr/bin/uv")
	s.expectRefusal(s.spec("", "app"), schemas.CodeUnsupported, "no uv", "")
	s.sh("rm /usr/bin/python3")
	s.expectRefusal(kinds.PythonPackages{Names: []string{"app"}}, schemas.CodeUnsupported, "no python3", "")
}
