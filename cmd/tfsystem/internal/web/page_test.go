package web

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

const sixHostsConfig = `
variable "release" { default = 1 }
variable "pause" { default = "1ms" }
variable "trouble" { default = 0 }

provider "system" {
  sudo   = true
  groups = { web = [for n in range(1, 7) : "web${n}"] }
}

resource "system_file" "app" {
  description = "App config"
  hosts       = ["@web"]
  path        = "/srv/app.conf"
  content     = "release ${var.release}\n"
  rollout = {
    batch     = 2
    pause     = var.pause
    hook_host = "lb"
    before    = "echo taking out $TFSYSTEM_HOST"
    check     = "true"
    after     = "test ! -e /srv/refuse-$TFSYSTEM_HOST"
  }
}

resource "system_cmd" "first" {
  host    = "web1"
  command = "echo one"
}

resource "system_cmd" "second" {
  host    = "web1"
  command = "echo two"
}

resource "system_file" "own" {
  for_each = var.trouble == 0 ? { web1 = 1, web2 = 2 } : { web1 = 1 }
  host     = each.key
  path     = "/srv/own"
  content  = each.key
}

resource "system_cmd" "flood" {
  count       = var.trouble
  description = "Flood"
  hosts       = ["web1"]
  command     = "seq 1 200000; echo END >&2; exit 2"
}

resource "system_file" "refused" {
  count       = var.trouble
  description = "Refused file"
  hosts       = ["web2"]
  path        = "/srv/refused"
  content     = "nonsense\n"
  validate    = "echo unknown directive in %s; false"
}

resource "system_file_line" "refused" {
  count       = var.trouble
  description = "Refused line"
  hosts       = ["web2"]
  path        = "/etc/motd"
  line        = "nonsense"
  validate    = "cat %s; false"
}
`

// TestPage tries tfsystem ui and tfsystem watch as an operator would. Its steps share one browser, and build on each other.
func TestPage(t *testing.T) {
	b := startBrowser(t)
	b.step(t, "live jobs", func(t *testing.T) { testLiveJobs(t, b) })

	six := startSixHosts(t, b)
	b.step(t, "names", six.names)
	b.step(t, "two commands with one first word", six.twoCommands)
	b.step(t, "a rollout in its pause", six.pause)
	b.step(t, "a rollout that stops at a failure", six.stop)
	b.step(t, "the tail of each stream", six.tails)
	b.step(t, "a removal and a refusal", six.removalAndRefusal)
	b.step(t, "the story of a host and a path", six.stories)
	b.step(t, "a narrow window", six.narrowWindow)
	b.step(t, "arrow keys and Back", six.back)
	b.step(t, "a provider is killed", six.kill)
	// It takes a while to be sure that the provider has gone.
	testSharedQueue(t, b)
	b.step(t, "a rollout without its provider", six.abandoned)
	b.step(t, "an erase", six.erase)
	b.step(t, "a prune of an embedded history", six.prune)
	b.step(t, "a run that does not exist", six.missingRun)
}

// sixHosts is a module with an embedded history.
type sixHosts struct {
	*browser
	w     *scenario.Workspace
	lb    *lab.Host
	url   string
	watch program
}

func startSixHosts(t *testing.T, b *browser) *sixHosts {
	s := &sixHosts{browser: b, w: scenario.NewWorkspace(t, scenario.Terraform)}
	for n := 1; n <= 6; n++ {
		s.w.Host(fmt.Sprint("web", n), lab.Options{})
	}
	s.lb = s.w.Host("lb", lab.Options{})
	s.w.WriteFile("main.tf", sixHostsConfig)
	s.w.Env = append(s.w.Env, "GITHUB_ACTOR=ann", "TFSYSTEM_RUN_LABELS=ticket=OPS-7")
	_, s.url = startUI(t, s.w)
	s.watch = startProgram(t, tfsystem(s.w, "watch"))
	return s
}

func (s *sixHosts) names(*testing.T) {
	s.visit(s.url)
	s.w.Apply()
	s.awaitText("#summary h1", "Apply")
	s.awaitText("#summary h1 .badge.changed", "22 changed")
	s.awaitText(".origin", "unverified for ann ticket=OPS-7")
	s.awaitText("#runs a", "unverified for ann ticket=OPS-7")
	s.awaitText("#summary", "Reads 6 / 6 Changes 22 / 22 6 hosts done")
	// The hook host is no row, bookkeeping is no column, and a for_each is one.
	s.awaitText("#shown", "6 hosts, 4 resources")
	s.awaitRows(`web2: .*system_file.own changed`)
	s.awaitRows(`web6: drain \(App config\) changed; App config changed; check \(App config\) unchanged; return \(App config\) changed\n$`)
	s.photograph("names, before a selection")
	s.visit(s.url + "#host=web6")
	s.awaitText("#panel", "drain (App config) changed STANDARD OUTPUT taking out web6 Ran on lb")
}

func (s *sixHosts) twoCommands(*testing.T) {
	s.awaitRows(`^web1: (?=.*system_cmd.first changed)(?=.*system_cmd.second changed)`)
	for name, said := range map[string]string{"system_cmd.first": "one", "system_cmd.second": "two"} {
		s.selectCell("web1", name)
		s.awaitText("#panel", name+" changed STANDARD OUTPUT "+said)
		s.await(`document.querySelectorAll("#panel article").length === 1`)
	}
}

// selectCell clicks in a grid whose rows are all in view.
func (s *sixHosts) selectCell(host, thing string) {
	s.t.Helper()
	s.awaitRows(`(^|\n)` + host + `: .*` + thing)
	row, _ := s.evaluate(fmt.Sprintf(`%s.split("\n").findIndex(row => row.startsWith(%q))`, rowsScript, host+":")).(float64)
	for column := range 20 {
		x, y := cellAt(int(row), column)
		s.hover("canvas", x, y)
		if s.evaluate(`document.querySelector("canvas").title.split("\n")[1]`) == thing {
			s.click("canvas", x, y)
			return
		}
	}
	s.t.Fatalf("no column is called %s", thing)
}

func (b *browser) shownRun() string {
	id, _ := b.evaluate(`document.querySelector("#summary h1 span").textContent.split(" ")[1]`).(string)
	return id
}

func (s *sixHosts) pause(t *testing.T) {
	s.visit(s.url + "#")
	apply := s.w.Start("apply", "-auto-approve", "-var=release=2", "-var=pause=1h")
	// By then the run has been silent for longer than an idle one.
	s.await(`/next batch in 59 min ([0-4]?\d|5[0-5]) s/.test(document.querySelector(".rollout").innerText)`)
	s.awaitText("#summary h1 .badge.running", "Running, 2 of 6")
	s.awaitText("#runs a:has(.running)", "Running, 2 of 6")
	s.awaitText("#summary", "Rollout 2 / 6 2 hosts done 0 running 4 waiting 0 failed")
	s.awaitRows(`^web1: .*App config changed.*\nweb2: .*\n(web[3-6]: Waiting for its turn.*\n){4}$`)
	s.await(`!document.querySelector("#summary .changed")`)
	s.watch.await(t, `hosts: 2 done, 0 running, 0 failed, 4 waiting their turn\n`)
	s.watch.await(t, `rollout: App config: running, 2 of 6; next batch in (1h0m0s|59m)`)
	late := startProgram(t, tfsystem(s.w, "watch"))
	late.await(t, `rollout: App config: running, 2 of 6`)
	s.photograph("a rollout in its pause, before Ctrl-C")

	apply.Signal(syscall.SIGINT)
	apply.Wait()
	s.awaitText("#summary h1 .badge.failed", "Stopped after 2 of 6")
	s.awaitText(".figures", "2 hosts done 4 not reached 0 failed")
	s.watch.await(t, `rollout: App config: stopped after 2 of 6\n`)
}

func (s *sixHosts) stop(t *testing.T) {
	must(t, s.lb.WriteFile("/srv/refuse-web3", nil, 0o644))
	if result := s.w.Run("apply", "-auto-approve", "-var=release=3", "-var=trouble=1"); result.ExitCode == 0 {
		t.Fatal("the apply succeeded")
	}
	s.awaitText("#summary h1 .badge.failed", "Stopped after 4 of 6, 4 jobs failed")
	s.awaitText(".figures", "1 host done 2 not reached 3 failed")
	s.awaitRows(`web3: exit code 1; drain .*return \(App config\) failed\nweb4: .*\nweb5: Not reached.*\nweb6: Not reached.*\n$`)
	s.awaitText("#panel", "NOT REACHED web5 web6")
	s.await(`!document.querySelector("#summary .changed")`)
	s.watch.await(t, `failed: web3: return \(App config\): exit code 1`)
	s.watch.await(t, `hosts: 1 done, 0 running, 3 failed, 2 not reached\n(.*\n)*.* not reached: web5\n.* not reached: web6\n`)
	s.photograph("a rollout that stops, unfiltered")
	s.follow("#only button", "Not reached")
	s.awaitText("#shown", "2 of 6 hosts")
	s.follow("#only button", "All")
}

func (s *sixHosts) tails(*testing.T) {
	s.selectCell("web1", "Flood")
	s.awaitText("#panel .stderr", "END")
	s.awaitText("#panel .stdout", "199999 200000")
	s.awaitText("#panel", "STANDARD OUTPUT, WITHOUT ITS FIRST 1,2")
	s.await(inView("#panel .stderr") + " && " + inView("#panel .stdout"))
}

func (s *sixHosts) removalAndRefusal(t *testing.T) {
	s.awaitRows(`web2: .*system_file.own\["web2"\] removed`)
	s.visit(s.url + "#host=web2")
	s.awaitText("#panel", `system_file.own["web2"] removed`)
	s.awaitText("#panel .reason", "unknown directive in /srv/")
	s.awaitText("#panel .withheld", "may quote its files")
	s.watch.await(t, `changes \d+/\d+ \(1 removed\)`)
}

func (s *sixHosts) stories(t *testing.T) {
	s.follow("#panel a", "All its jobs")
	s.awaitText("#story-title", "Changes on web2 13 changes in all runs")
	s.await(`new Set([...document.querySelectorAll("#changes td:last-child a")].map(a => a.textContent)).size === 3`)
	s.await(`[...document.querySelectorAll("#changes tbody tr")].every(row => /\d\d:\d\d:\d\d[^]*@.* unverified\s+for ann\s+apply \w+\s+ticket=OPS-7/.test(row.innerText))`)
	s.awaitText("#changes", `system_file.own["web2"] file /srv/own removed`)
	s.photograph("the story of a host")

	s.follow("#changes a", "system_file.own")
	s.awaitText("#story-title", "Changes to /srv/own 3 changes")
	s.follow("#changes a", "removed")
	s.awaitText("#panel", `system_file.own["web2"] removed`)

	s.follow("nav a", "Changes by host or path")
	s.click("#search [name=key]", 20, 5)
	s.call("Input.insertText", fields{"text": " /srv/app.conf "}, nil)
	s.follow("#search button", "Show")
	s.awaitText("#story-title", "Changes to /srv/app.conf 12 changes")
	if address := s.evaluate("location.hash"); address != "#view=story&key=%2Fsrv%2Fapp.conf" {
		t.Errorf("the story is at %s", address)
	}
}

func (s *sixHosts) narrowWindow(*testing.T) {
	for _, width := range []int{900, 400} {
		s.resize(width, 700)
		s.visit(s.url + "#view=story&host=web1")
		s.await(inView("#changes tbody tr") + " && document.body.scrollWidth <= innerWidth")
		s.photograph(fmt.Sprint("a story at ", width))
		s.visit(s.url + "#")
		s.awaitRows(`^web1: `)
		s.photograph(fmt.Sprint("a run at ", width))
		s.click("canvas", 40, 147)
		s.awaitText("#panel header", "web1")
		s.await(inView("#panel .failure") + " && " + inView("#grid"))
		s.photograph(fmt.Sprint("a selection at ", width))
	}
}

func (s *sixHosts) back(t *testing.T) {
	s.follow("#runs a", "22 changed")
	s.awaitText("#summary h1", "22 changed")
	s.follow("#runs a", "Stopped after 4 of 6")
	s.selectCell("web1", "Flood")
	s.press("ArrowDown", "ArrowLeft", "ArrowDown", "ArrowRight", "ArrowDown")
	s.awaitText("#panel header", "web4")
	s.follow("#only button", "Failed")
	s.follow("#panel a", "×")
	s.follow("#panel a", "web3")
	s.awaitText("#panel header", "web3")
	s.evaluate("history.back()")
	s.awaitText("#summary h1", "22 changed")
	if address := s.evaluate("location.hash"); address != "#run="+s.shownRun() {
		t.Errorf("Back has led to %s", address)
	}
}

func (s *sixHosts) kill(t *testing.T) {
	s.visit(s.url + "#")
	succeed(t, s.lb.Command(t.Context(), "root", "rm", "/srv/refuse-web3"))
	apply := s.w.Start("apply", "-auto-approve", "-var=release=4", "-var=pause=10s")
	s.awaitText(".rollout", "next batch in")
	for _, provider := range s.w.Providers() {
		must(t, syscall.Kill(provider, syscall.SIGKILL))
	}
	apply.Signal(syscall.SIGKILL)
	apply.Wait()
}

func (s *sixHosts) abandoned(t *testing.T) {
	s.visit(s.url)
	s.awaitText(".rollout.failed", "Stopped after 2 of 6 hosts; its provider has gone")
	s.awaitText(".figures", "2 hosts done 4 not reached")
	s.watch.await(t, `rollout: App config: stopped after 2 of 6; its provider has gone\n`)
}

func (s *sixHosts) erase(t *testing.T) {
	s.follow("#runs a", "Stopped after 4 of 6")
	s.selectCell("web1", "Flood")
	s.awaitText("#panel", "END")
	succeed(t, tfsystem(s.w, "history", "erase", "--run", s.shownRun(), "--host", "web1", "--kind", "cmd"))
	s.awaitText("#panel", "were erased on")
	s.await(`!/END|seq/.test(document.querySelector("main").textContent)`)
}

func (s *sixHosts) prune(t *testing.T) {
	s.visit(s.url + "#")
	s.w.Plan()
	s.awaitText("#summary h1", "Plan")
	expectPruned(t, s.browser, s.w)
}

// expectPruned has a plan on the page, of which a prune keeps nothing.
func expectPruned(t *testing.T, b *browser, w *scenario.Workspace, flags ...string) {
	plan := b.shownRun()
	b.follow("#runs a", "plan")
	succeed(t, tfsystem(w, append([]string{"history", "prune", "--before", time.Now().Format(time.RFC3339Nano)}, flags...)...))
	b.awaitText("#blank", "The history has no run "+plan)
	b.await(`(runs => runs.includes("apply") && !runs.includes("plan"))(document.querySelector("#runs").innerText)`)
}

func (s *sixHosts) missingRun(t *testing.T) {
	s.leave()
	s.visit(s.url + "#run=nope")
	s.awaitText("#blank", "The history has no run nope")
	// One question stays open until there is news. In four times the usual delay, no other follows it.
	s.evaluate("new Promise(resolve => setTimeout(resolve, 2000))")
	isWait := func(url string) bool { return strings.Contains(url, "wait=") }
	if at := slices.IndexFunc(s.requests, isWait); at < 0 || slices.ContainsFunc(s.requests[at+1:], func(url string) bool { return strings.Contains(url, "/api/") }) {
		t.Errorf("the page goes on asking: %q", s.requests)
	}
	s.photograph("a run that does not exist, as shown")
	s.follow("#blank a", "Show the latest run")
	s.awaitText("#summary h1", "Apply")
}

// testSharedQueue has 48 simulated hosts behind a broker and a worker.
func testSharedQueue(t *testing.T, b *browser) {
	w, dir := scenario.NewWorkspace(t, scenario.Terraform), t.TempDir()
	hosts, workerFlags := simulate(t, 48)
	server := scenario.StartDaemon(t, tfsystem(w, "broker", "--dir", dir, "--listen", "127.0.0.1:0")).URL()
	as := func(role string) []string { return []string{"--server", server, "--keys", dir + "/keys/" + role} }
	scenario.StartDaemon(t, tfsystem(w, slices.Concat([]string{"worker"}, as("worker"), workerFlags)...))
	w.WriteFile("main.tf", fmt.Sprintf(simulatedConfig, len(hosts), fmt.Sprintf("{ url = %q, keys = %q }", server, dir+"/keys/provider"), 3))
	_, url := startUI(t, w, as("auditor")...)
	w.Apply()

	b.step(t, "one host of 48 has drifted", func(t *testing.T) {
		must(t, hosts[36].Edit("/srv/1.conf", "edited\n"))
		w.Plan()
		b.visit(url)
		b.awaitText("#summary h1 .badge.differs", "1 difference")
		b.awaitText(".figures", "47 hosts the same 1 drifted")
		b.awaitRows(`^web37: Drifted: content; system_file.conf\[1\] differs\nweb1: Checked; no difference\n`)
		b.awaitText("#panel", "DRIFTED web37 system_file.conf[1] content")
		b.awaitText(".origin", "provider verified as ")
		b.photograph("one host of 48, unfiltered")
		b.follow("#only button", "Drifted")
		b.awaitText("#shown", "1 of 48 hosts")
		b.awaitRows(`^web37: .*\n$`)
		watch := startProgram(t, tfsystem(w, append([]string{"watch", "--run", "last"}, as("auditor")...)...))
		watch.await(t, `hosts: 47 done, 0 running, 0 failed, 1 drifted\n.* drifted: web37: system_file.conf\[1\]: content\n`)
	})
	b.step(t, "a story in pages", func(*testing.T) {
		b.follow("nav a", "Changes by host or path")
		b.awaitText(".pages", "1 to 100 of 144")
		b.follow(".pages a", "Older")
		b.awaitText(".pages", "101 to 144 of 144")
		b.await(`document.querySelectorAll("#changes tbody tr").length === 44 && !document.querySelector(".older")`)
	})
	b.step(t, "a prune of a shared history", func(t *testing.T) {
		b.visit(url + "#")
		b.awaitText("#summary", "Plan")
		expectPruned(t, b, w, as("broker")...)
	})
}
