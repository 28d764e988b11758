package scenario

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
)

const (
	versionsFile = `terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}
`
	// With no other installation method, the engine has no registry to call.
	cliConfig = `provider_installation {
  dev_overrides {
    "terraform.local/tfsystem/system" = %[1]q
    "terraform.local/lab/things"      = %[1]q
  }
}
`
)

// Workspace is a root module with a private home folder, in which an engine finds the provider
// under test without init. Its methods fail the test when they cannot do their job.
type Workspace struct {
	Dir string
	// Env is the whole environment of the engine.
	Env []string
	// Timeout bounds each wait for the engine. It starts at three minutes.
	Timeout time.Duration

	t       testing.TB
	program string
	home    string
	keyFile string
	// stage and actor are the host on which the engine runs and its user there, if not this machine.
	stage *lab.Host
	actor string
}

// NewWorkspace returns a module that holds only a versions.tf. The package's TestMain must call Main.
func NewWorkspace(t testing.TB, engine Engine) *Workspace {
	t.Helper()
	return newWorkspace(t, engine, t.TempDir())
}

func newWorkspace(t testing.TB, engine Engine, dir string) *Workspace {
	t.Helper()
	if binDir == "" {
		t.Fatal("call scenario.Main from TestMain")
	}
	program, err := exec.LookPath(string(engine))
	labtest.Require(t, err == nil, string(engine)+" is not on PATH; make test fetches it")

	w := &Workspace{Dir: dir, Timeout: 3 * time.Minute, t: t, program: program, home: filepath.Join(dir, ".home")}
	w.Env = []string{
		"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + w.home,
		"TF_CLI_CONFIG_FILE=" + filepath.Join(w.home, ".terraformrc"),
		"TFSYSTEM_ENGINE=" + program,
		"TF_CLI_ARGS=-no-color",
		"TF_INPUT=0",
		"TF_IN_AUTOMATION=1",
		"CHECKPOINT_DISABLE=1",
		"TF_DISABLE_PLUGIN_TLS=1", // Making its keys would take a fifth of a scenario's time.
	}
	if engine == OpenTofu {
		w.Env = append(w.Env, "GOMAXPROCS=1") // As on a small runner, and cheaper. Terraform's runs have every core.
	}
	w.declareProvider()
	w.WriteFile(".home/.terraformrc", fmt.Sprintf(cliConfig, binDir))
	w.check(os.MkdirAll(filepath.Join(w.home, ".ssh"), 0o700))
	return w
}

// declareProvider adds a versions.tf to each module that has neither one nor required_providers.
func (w *Workspace) declareProvider() {
	declared := map[string]bool{".": false}
	w.check(fs.WalkDir(os.DirFS(w.Dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".tf" {
			return err
		}
		text, err := os.ReadFile(filepath.Join(w.Dir, path))
		module := filepath.Dir(path)
		declared[module] = declared[module] || filepath.Base(path) == "versions.tf" || bytes.Contains(text, []byte("required_providers"))
		return err
	}))
	for module, done := range declared {
		if !done {
			w.WriteFile(filepath.Join(module, "versions.tf"), versionsFile)
		}
	}
}

func (w *Workspace) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// WriteFile writes a file of the module, making its folder.
func (w *Workspace) WriteFile(name, content string) {
	w.t.Helper()
	path := filepath.Join(w.Dir, name)
	w.check(os.MkdirAll(filepath.Dir(path), 0o755))
	w.check(os.WriteFile(path, []byte(content), 0o644))
}

// Host starts a host that the SSH client configuration knows as name. It sets the input variables
// NAME_address, NAME_port, NAME_hostkey, NAME_root, key_file and password.
func (w *Workspace) Host(name string, options lab.Options) *lab.Host {
	w.t.Helper()
	options.KeyFile = w.keyFile
	host := labtest.Host(w.t, options)
	if w.keyFile == "" {
		// Not a default identity, so that a login which names no key fails.
		w.keyFile = filepath.Join(w.home, ".ssh", "lab_key")
		key, err := os.ReadFile(host.KeyFile)
		w.check(err)
		w.check(os.WriteFile(w.keyFile, key, 0o600))
	}

	config, err := os.OpenFile(filepath.Join(w.home, ".ssh", "config"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	w.check(err)
	defer config.Close()
	_, err = config.WriteString(host.ClientConfig(name, w.keyFile))
	w.check(err)

	for variable, value := range w.variables(name, host) {
		w.Env = append(w.Env, "TF_VAR_"+variable+"="+value)
	}
	return host
}

func (w *Workspace) variables(name string, host *lab.Host) map[string]string {
	return map[string]string{
		name + "_address": host.Address,
		name + "_port":    strconv.Itoa(host.Port),
		name + "_hostkey": host.HostKey,
		name + "_root":    host.Root,
		"key_file":        w.keyFile,
		"password":        lab.Password,
	}
}

// Run runs the engine. Its failure is the caller's to judge.
func (w *Workspace) Run(args ...string) Result {
	w.t.Helper()
	return w.Start(args...).Wait()
}

// Apply runs apply, which must succeed.
func (w *Workspace) Apply(args ...string) Result {
	w.t.Helper()
	return w.succeed(approved("apply", args))
}

// Destroy runs destroy, which must succeed.
func (w *Workspace) Destroy(args ...string) Result {
	w.t.Helper()
	return w.succeed(approved("destroy", args))
}

// Plan runs plan, which must succeed, and reports whether it holds changes.
func (w *Workspace) Plan(args ...string) (plan Result, changes bool) {
	w.t.Helper()
	plan = w.Run(detailedPlan(args)...)
	if plan.ExitCode != exitChanges {
		w.check(plan.failure())
	}
	return plan, plan.ExitCode == exitChanges
}

func (w *Workspace) succeed(args []string) Result {
	w.t.Helper()
	result := w.Run(args...)
	w.check(result.failure())
	return result
}

// exitChanges ends a detailedPlan that is not empty.
const exitChanges = 2

func detailedPlan(args []string) []string {
	return append([]string{"plan", "-detailed-exitcode"}, args...)
}

func approved(verb string, args []string) []string {
	return append([]string{verb, "-auto-approve"}, args...)
}
