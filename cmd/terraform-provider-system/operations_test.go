package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
)

// TestOperations runs the sh blocks of the guide as they are written, but for what site.localize maps to loopback.
// It does by itself only what the guide says in prose, such as to stop a node or to copy keys. A block that it does not run fails it.
func TestOperations(t *testing.T) {
	t.Parallel()
	g := readGuide(t, "../../docs/guides/operations.md")
	stories := []struct {
		name     string
		headings []string
		play     func(*fleetSite, []recipe)
	}{
		{"restore", []string{"Grow one broker to three nodes", "Back up", "Restore"}, growAndRestore},
		{"lost-node", []string{"Check the nodes", "Replace a lost node", "Under its name", "Under a new name"}, replaceNodes},
		{"upgrade", []string{"Upgrade"}, upgrade},
	}
	covered := []string{preamble}
	for _, story := range stories {
		covered = append(covered, story.headings...)
		t.Run(story.name, func(t *testing.T) {
			t.Parallel()
			s := newFleetSite(t, g)
			var recipes []recipe
			for _, heading := range story.headings {
				recipes = append(recipes, s.recipe(heading))
			}
			story.play(s, recipes)
		})
	}
	for heading := range g {
		if !slices.Contains(covered, heading) {
			t.Errorf("no test runs the blocks of %q", heading)
		}
	}
}

// operationsConfig is one that release 0.1.0 takes too. The names web and db1 fall into different halves of a pool.
const operationsConfig = `
variable "round" { default = 0 }
variable "once" { default = 0 }

provider "system" {
  sudo      = true
  inventory = { narrow = { address = "web", pool = "narrow" } }
}

resource "system_file" "large" {
  hosts   = ["web", "db1"]
  path    = "/srv/large"
  content = join("\n", range(1000))
}

resource "system_file" "upload" {
  hosts  = ["web", "db1"]
  path   = "/srv/upload"
  source = "main.tf"
}

resource "system_file_line" "round" {
  hosts = ["web", "db1"]
  path  = "/etc/hosts"
  match = "^# round"
  line  = "# round ${var.round}"
}

resource "system_cmd" "round" {
  hosts   = ["web", "db1"]
  command = "echo ${var.round} >>/srv/rounds; echo round ${var.round} is done"
}

resource "system_cmd" "once" {
  count   = var.once
  hosts   = ["web", "db1"]
  command = "test -e /srv/ready && echo ran >>/srv/once"
}
`

var threeNodes = []string{"nats1", "nats2", "nats3"}

// How the stories start what is there before a recipe.
const (
	clusterURL = "tls://nats1:4222,tls://nats2:4222,tls://nats3:4222"
	usualNode  = "tfsystem broker --dir queue --keys keys --listen :4222 --cluster-listen :6222 --peers nats1:6222,nats2:6222,nats3:6222"
	// usualWorker lacks the URL.
	usualWorker = "tfsystem worker --keys keys/worker --allow 10.0.0.0/8 --server "
)

// A fleetSite is a site with two hosts, to which it applies operationsConfig in rounds.
type fleetSite struct {
	*site
	web, db *lab.Host
}

func newFleetSite(t *testing.T, g guide) *fleetSite {
	s := &fleetSite{site: newSite(t, g)}
	s.web, s.db = s.Host("web", lab.Options{}), s.Host("db1", lab.Options{})
	s.WriteFile("main.tf", operationsConfig)
	s.WriteFile("terraform.tfvars", "round = 0\n")
	return s
}

// useQueue tells Terraform where the queue is, and which of the operator's folders has its keys.
func (s *fleetSite) useQueue(url, keys string) {
	s.Env = append(s.Env, "TFSYSTEM_NATS_URL="+s.localize(url, ""), "TFSYSTEM_KEYS="+filepath.Join(s.operator.dir, "keys", keys))
}

// startCluster starts three nodes and a worker from a folder of programs.
func (s *fleetSite) startCluster(programs string) {
	s.operate(programs + "/tfsystem keys init --dir .")
	s.copyKeys("broker", threeNodes...)
	s.copyKeys("worker", "worker1", "worker2")
	for _, name := range threeNodes {
		s.machine(name).programs = programs
		s.start(name, usualNode)
	}
	for _, name := range threeNodes {
		s.machine(name).daemon.AwaitLog("ready")
	}
	s.machine("worker1").programs = programs
	s.start("worker1", usualWorker+clusterURL).AwaitPage("/readyz", "ready\n")
	s.useQueue(clusterURL, "provider")
}

func onHost(host *lab.Host, path string) string {
	content, _ := os.ReadFile(filepath.Join(host.Root, path))
	return string(content)
}

func (s *fleetSite) rounds() int { return strings.Count(onHost(s.db, "/srv/rounds"), "\n") }

// keepApplying applies one round after another until stop is called. None may fail.
func (s *fleetSite) keepApplying() (stop func()) {
	finish := s.background(fmt.Sprintf(`trap 'touch ended' EXIT; round=%d
until [ -e stop ]; do echo "round = $round" >terraform.tfvars; terraform apply -auto-approve; round=$((round + 1)); sleep 0.3; done`, s.rounds()))
	return func() {
		s.t.Helper()
		s.WriteFile("stop", "")
		finish()
		must(s.t, errors.Join(os.Remove(filepath.Join(s.Dir, "stop")), os.Remove(filepath.Join(s.Dir, "ended"))))
	}
}

// awaitRound waits for keepApplying to run a round that begins after now.
func (s *fleetSite) awaitRound() {
	s.t.Helper()
	want, ended := s.rounds()+2, false
	eventually(func() bool {
		_, err := os.Stat(filepath.Join(s.Dir, "ended"))
		ended = err == nil
		return ended || s.rounds() >= want
	})
	if ended || s.rounds() < want {
		s.t.Fatal("the applies do not go on")
	}
}

func (s *fleetSite) jobs(flags string) (jobs []summary.Job) {
	s.t.Helper()
	for line := range strings.Lines(s.operate("tfsystem jobs --json " + flags)) {
		var job summary.Job
		must(s.t, json.Unmarshal([]byte(line), &job))
		jobs = append(jobs, job)
	}
	return jobs
}

// expectWhole expects each round's command once on each host and once in the history, and an empty plan.
func (s *fleetSite) expectWhole() {
	s.t.Helper()
	var want strings.Builder
	for round := range s.rounds() {
		fmt.Fprintln(&want, round)
	}
	for name, host := range map[string]*lab.Host{"web": s.web, "db1": s.db} {
		if got := onHost(host, "/srv/rounds"); got != want.String() || got == "" {
			s.t.Errorf("%s has run the rounds %q", name, strings.Fields(got))
		}
		commands := strings.Count(onHost(host, "/srv/once"), "\n") + s.rounds()
		if recorded := s.jobs("--kind cmd --status changed --host " + name); len(recorded) != commands {
			s.t.Errorf("the history has %d commands of %s, which has run %d", len(recorded), name, commands)
		}
	}
	if plan, changes := s.Plan(); changes {
		s.t.Errorf("the plan is not empty:\n%s", plan.Stdout)
	}
}

func (s *fleetSite) expect(printed, pattern string) {
	s.t.Helper()
	if !regexp.MustCompile(s.localize(pattern, "")).MatchString(printed) {
		s.t.Fatalf("want %s in\n%s", pattern, printed)
	}
}

func (s *fleetSite) expectFailure(printed string, err error) func(pattern string) {
	return func(pattern string) {
		s.t.Helper()
		if err == nil {
			s.t.Fatalf("want a failure with %s, and got\n%s", pattern, printed)
		}
		s.expect(printed, pattern)
	}
}

func growAndRestore(s *fleetSite, recipes []recipe) {
	grow, backUp, restore := recipes[0], recipes[1], recipes[2]
	// No state knows this host's key. Only the pool does.
	other := s.Host("other", lab.Options{})
	const reachOther = "tfsystem exec other -- true"

	s.operate("tfsystem keys init --dir . && tfsystem keys commands --dir . && cp keys/commands.xk keys/auditor")
	s.copyKeys("broker", append(threeNodes, "nats0")...)
	s.copyKeys("worker", "worker1", "worker2")
	s.start("nats0", "tfsystem broker --dir queue --keys keys --listen :4222").AwaitLog("ready")
	s.start("worker1", usualWorker+"tls://nats0:4222").AwaitPage("/readyz", "ready\n")
	// No node's folder has these two.
	s.operate("for name in ann bob; do tfsystem keys add $name --role provider --dir . --server tls://nats0:4222; done")
	s.useQueue("tls://nats0:4222", "people/ann")
	s.Apply()
	s.background(reachOther)()
	const listJobs = "tfsystem jobs --json"
	history := s.operate(listJobs + " --server tls://nats0:4222")

	s.stop(syscall.SIGTERM, "worker1")
	s.expect(grow.operate("queue backup"), ` and 3 host keys`)
	s.stop(syscall.SIGTERM, "nats0")
	grow.start("tfsystem broker", threeNodes...)
	s.expect(grow.operate("queue restore"), `(?s)( current +5 of 5.*){3}`)
	grow.start("tfsystem worker", "worker1")
	s.useQueue(clusterURL, "people/ann")
	if grown := s.operate(listJobs); grown != history {
		s.t.Fatalf("the history was\n%s\nand is\n%s", history, grown)
	}

	// At the backup one command runs, and one is queued behind it.
	s.start("worker2", usualWorker+clusterURL+" --pool narrow --max-jobs 1").AwaitPage("/readyz", "ready\n")
	const held = "tfsystem exec narrow -- sh -c 'echo ran >>/srv/held; until [ -e /srv/go ]; do sleep 0.1; done'"
	first, second := s.background(held), s.background(held)
	if !eventually(func() bool {
		return len(s.jobs("--host narrow --kind cmd --status running,queued")) == 2 && onHost(s.web, "/srv/held") != ""
	}) {
		s.t.Fatal("the commands were not queued")
	}
	backUp.operate("tar ")
	// Only the backup knows of this, and not the saved keys.
	const asBob = "tfsystem runs --keys keys/people/bob"
	s.operate(asBob + " && tfsystem keys revoke bob --dir .")
	s.expect(backUp.operate("queue backup"), `queue.zip is whole`)
	s.expect(s.operate("stat -c %a queue.zip keys.tar.gz"), `^600\n600\n$`)
	must(s.t, s.web.WriteFile("/srv/go", nil, 0o644))
	first()
	second()

	s.lose(threeNodes...)
	s.operate("rm -r keys")
	must(s.t, other.Rebuild(s.t.Context()))
	restore.operate("tar ")
	s.copyKeys("broker", threeNodes...)
	restore.start("tfsystem broker", threeNodes...)
	// One worker has run all along, and one knows nothing of the loss. Neither may meet the rebuilt host before its key is back.
	s.copyKeys("worker", "worker3")
	s.start("worker3", usualWorker+clusterURL).AwaitPage("/readyz", "has no stream")
	s.operate("head -c -1 queue.zip >short.zip")
	s.expectFailure(s.try("tfsystem queue restore short.zip"))(`nothing was restored: short.zip: it is cut short`)
	waiting := s.background("! " + reachOther + " >refusal 2>&1")
	s.expectFailure(s.try("tfsystem queue status"))(`takes no job`)
	s.expect(restore.operate("queue restore"), `(?s) and 4 host keys.*Ended 1 job .*Every stream has all`)
	waiting()
	refusal, err := os.ReadFile(filepath.Join(s.Dir, "refusal"))
	must(s.t, err)
	s.expect(string(refusal), `the pool's workers accepted`)

	s.expectWhole()
	s.expectFailure(s.try(asBob))(`the broker refused the key`)
	s.expect(s.operate("tfsystem keys list --dir . --offline"), `(?m)^bob .*\d$`)
	command := s.jobs("--kind cmd --host db1")[0]
	s.expect(s.operate("tfsystem show --keys keys/auditor "+command.ID), `(?m)round 0 is done$`)
	if command.Submitter.Name != "ann" {
		s.t.Errorf("the first command is from %+v", command.Submitter)
	}
	large := onHost(s.web, "/srv/large")
	must(s.t, s.web.WriteFile("/srv/large", []byte("damaged"), 0o644))
	s.background("tfsystem replay --host web --apply")()
	if got := onHost(s.web, "/srv/large"); got != large {
		s.t.Errorf("the replay left %.40q", got)
	}

	// A second restore leaves alone what has come since.
	s.WriteFile("terraform.tfvars", "round = 1\n")
	s.Apply()
	s.background("tfsystem exec narrow -- true")()
	history = s.operate(listJobs)
	s.expect(restore.operate("queue restore"), `Added 0 events and 0 host keys`)
	if again := s.operate(listJobs); again != history {
		s.t.Errorf("the history was\n%s\nand is\n%s", history, again)
	}
	cutShort := s.jobs("--host narrow --kind cmd --status failed,running,queued")
	if ran := onHost(s.web, "/srv/held"); ran != "ran\nran\n" || len(cutShort) != 1 || cutShort[0].Failure == nil || cutShort[0].Failure.Code != schemas.CodeUnknown {
		s.t.Errorf("the two commands have left %q, and in the history %+v", ran, cutShort)
	}
}

func replaceNodes(s *fleetSite, recipes []recipe) {
	check, lost, sameName, newName := recipes[0], recipes[1], recipes[2], recipes[3]
	s.startCluster(scenario.BinDir())
	s.Apply()
	s.expect(check.operate("queue status"), `(?s)( current +5 of 5 current\n.*){3}Every stream has all its copies`)
	firstJob := s.jobs("--kind cmd")[0].ID
	stop := s.keepApplying()
	// survive stops another node, so that nothing can be stored without the new one.
	survive := func(replacement, other string) {
		s.operate(fmt.Sprintf("grep -rq %s %s/queue/jetstream/*/streams/SYSTEM_EVENTS", firstJob, s.machine(replacement).dir))
		s.stop(syscall.SIGTERM, other)
		s.awaitRound()
	}

	s.lose("nats3")
	s.expect(lost.operate("queue status"), `nats3-6222 +offline`)
	s.copyKeys("broker", "nats3")
	sameName.start("tfsystem broker", "nats3")
	s.expect(sameName.operate("queue status"), `nats3-6222 +current`)
	survive("nats3", "nats1")
	s.start("nats1", usualNode)
	sameName.operate("queue status")

	s.lose("nats3")
	s.expect(lost.operate("queue status"), `(?s)( current +5 of 5.*){2}offline`)
	s.copyKeys("broker", "nats4")
	newName.start("tfsystem broker", "nats4")
	s.expect(newName.operate("remove-node"), `nats4-6222 +current`)
	survive("nats4", "nats2")
	stop()
	s.expectWhole()
}

// firstRelease is the commit of 0.1.0.
const firstRelease = "3e8ebdb"

func upgrade(s *fleetSite, recipes []recipe) {
	steps := recipes[0]
	old, err := lab.BuildCommit(s.t.Context(), firstRelease)
	if errors.Is(err, lab.ErrNoCommit) {
		s.t.Skip(err)
	}
	must(s.t, err)
	// Terraform finds the provider as a user's does, and never asks a registry.
	const tryNewProvider = "TF_CLI_CONFIG_FILE=$HOME/new.tfrc terraform apply -auto-approve -var round=999"
	s.background(`mv ~/.terraformrc ~/new.tfrc
printf 'provider_installation {\nfilesystem_mirror { path = "%s" }\n}\n' ~/.terraform.d/plugins >~/.terraformrc
` + old + "/tfsystem install\nterraform init")()
	s.startCluster(old)
	s.Apply()
	hosts := onHost(s.db, "/etc/hosts")

	steps.operate("queue backup")
	stop := s.keepApplying()
	for _, name := range threeNodes {
		s.stop(syscall.SIGTERM, name)
		s.machine(name).programs = scenario.BinDir()
		steps.start("tfsystem broker", name)
		s.expect(steps.operate("queue status"), `Every stream has all`)
		s.awaitRound()
	}
	stop()

	steps.start("tfsystem worker ", "worker2")
	if !eventually(func() bool { return strings.Count(steps.operate("tfsystem workers"), " 32 ") == 2 }) {
		s.t.Fatal("the old and the new worker do not share the pool")
	}
	rounds := s.rounds()
	s.expectFailure(s.inModule(tryNewProvider))(`worker\s+of\s+an\s+earlier\s+release`)
	s.expectFailure(s.inModule(tryNewProvider + " -state=fresh.tfstate"))(`worker\s+of\s+an\s+earlier\s+release`)
	if strings.Contains(onHost(s.web, "/etc/hosts")+onHost(s.db, "/etc/hosts"), "999") || s.rounds() != rounds {
		s.t.Fatal("the new provider has changed a host through a pool with an old worker")
	}
	stop = s.keepApplying()
	s.awaitRound()
	if both := s.jobs("--kind cmd --status changed")[2*rounds:]; both[0].Worker == both[1].Worker {
		s.t.Errorf("one worker has had both hosts: %+v", both)
	}
	s.stop(syscall.SIGTERM, "worker1")
	s.awaitRound()
	stop()

	// The old provider leaves a note on the host that a failed create has finished.
	s.Env = append(s.Env, "TF_VAR_once=1")
	must(s.t, s.web.WriteFile("/srv/ready", nil, 0o644))
	s.expectFailure(s.inModule("terraform apply -auto-approve"))(`db`)
	must(s.t, s.db.WriteFile("/srv/ready", nil, 0o644))
	s.Apply()
	if ran := onHost(s.web, "/srv/once") + onHost(s.db, "/srv/once"); ran != "ran\nran\n" {
		s.t.Errorf("a command that runs once on each of two hosts has left %q", ran)
	}

	printed, err := s.inModule(steps.block("terraform init"))
	if err != nil || !strings.Contains(printed, "No changes.") {
		s.t.Fatalf("%v\n%s", err, printed)
	}
	s.WriteFile("terraform.tfvars", "round = "+strconv.Itoa(s.rounds())+"\n")
	s.Apply()
	if len(s.jobs("--kind record")) == 0 {
		s.t.Error("the new provider has not run")
	}
	s.expectWhole()
	s.Destroy()
	want := strings.Replace(hosts, "# round 0\n", "", 1)
	if left := onHost(s.db, "/srv/large") + onHost(s.web, "/srv/upload"); left != "" || onHost(s.db, "/etc/hosts") != want {
		s.t.Errorf("the destroy has left %.40q, and in /etc/hosts\n%s", left, onHost(s.db, "/etc/hosts"))
	}
}
