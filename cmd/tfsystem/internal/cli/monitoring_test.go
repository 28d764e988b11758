package cli

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nkeys"
	"go.yaml.in/yaml/v3"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/recheck"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	_, err := exec.LookPath("promtool")
	labtest.Require(t, err == nil, "promtool is not installed")
	command := exec.CommandContext(t.Context(), "promtool", args...)
	command.Dir, command.Stdin = "../../../../deploy/prometheus", strings.NewReader(input)
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

type alertRule struct {
	Alert, Expr string
	Annotations map[string]string
}

func alertRules(t *testing.T) (rules []alertRule) {
	var file struct{ Groups []struct{ Rules []alertRule } }
	must(t, yaml.Unmarshal([]byte(readDeployed(t, "prometheus/alerts.yml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("there are no rules")
	}
	return rules
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", "alerts.yml")
	promtool(t, "", "test", "rules", "alerts_test.yml")
	tests, guide := readDeployed(t, "prometheus/alerts_test.yml"), readDeployed(t, "../docs/guides/monitoring.md")
	for _, rule := range alertRules(t) {
		if !strings.Contains(tests, `alertname="`+rule.Alert+`"`) || !strings.Contains(guide, "`"+rule.Alert+"`") {
			t.Errorf("%s fires in no test, or the guide lacks it", rule.Alert)
		}
	}
}

// TestDriftService takes the daemon through a broker's absence, an edit, a silent host and one that is forgotten.
func TestDriftService(t *testing.T) {
	t.Parallel()
	web, db, dir := labtest.Host(t, lab.Options{}), labtest.Host(t, lab.Options{}), t.TempDir()
	expectOutput(t, "^Made ", "keys", "init", "--dir", dir)
	address, reservation, err := lab.ReserveAddress()
	must(t, err)
	defer reservation.Close()
	address = net.JoinHostPort(address, "20422")
	asProvider := []string{"--server", "tls://" + address, "--keys", dir + "/keys/provider"}
	sshConfig := filepath.Join(dir, "ssh_config")
	must(t, os.WriteFile(sshConfig, []byte("IdentityFile "+web.KeyFile+"\nIdentityFile "+db.KeyFile+"\n"), 0o600))

	checks := scenario.LaunchDaemon(t, program(t, append([]string{"drift", "--every", "1s"}, asProvider...)...))
	if _, ready := checks.AwaitPage("/readyz", "no broker answers"); ready != http.StatusServiceUnavailable {
		t.Errorf("without a broker, readiness is %d", ready)
	}
	checks.AwaitPage("/metrics", "\ntfsystem_drift_last_round_timestamp_seconds 0\n")
	node := scenario.StartDaemon(t, program(t, "broker", "--dir", dir, "--listen", address, "--max-jobs", "500"))
	worker := scenario.StartDaemon(t, program(t, "worker", "--server", node.URL(), "--keys", dir+"/keys/worker", "--ssh-config", sshConfig, "--allow", "127.0.0.0/8"))

	client := connect(t, broker.Remote{URL: node.URL(), Keys: keys.Folder(dir + "/keys/provider")})
	toWeb, toDB := sealedLogin(t, web, ""), sealedLogin(t, db, "")
	toWeb.Target.Host, toWeb.Target.Address, toDB.Target.Host, toDB.Target.Address = "web", toWeb.Target.Host, "db", toDB.Target.Host
	atDB, err := schemas.ParseEndpoint(toDB.Target.Address)
	must(t, err)
	toDB.Target.Address, toDB.Access.SSH.Port = atDB.User+"@"+atDB.Name, atDB.Port // The history has the port only as the one that was dialled.
	for _, to := range []broker.Recipient{toWeb, toDB} {
		converge(t, client, to, kinds.File{Path: "/tmp/small", Content: new(field.Content("content-marker"))})
		converge(t, client, to, kinds.File{Path: "/tmp/large", Content: new(field.Content(strings.Repeat("content-marker", 10_000)))})
	}
	expectForeignBoxStaysShut(t, client, toWeb, keys.Folder(dir+"/keys/provider"))
	awaitSeries := func(metric, host, value string) string {
		page, _ := checks.AwaitPage("/metrics", "\ntfsystem_drift_"+metric+`{host="`+host+`",pool="default"} `+value+"\n")
		return page
	}
	awaitSeries("unchecked_things", "web", "0")
	_, err = db.Run("echo edited >/tmp/small; rm /tmp/large")
	must(t, err)
	awaitSeries("things", "db", "2")
	awaitSeries("things", "web", "0")
	if logged := checks.AwaitLog("drift"); logged["host"] != "db" || !strings.HasPrefix(logged["thing"], "file /tmp/") {
		t.Errorf("the log has %v", logged)
	}

	must(t, db.Close())
	awaitSeries("failed_things", "db", "2")
	driftPage := awaitSeries("things", "db", "2") // To go silent is no repair.
	brokerPage, _ := node.AwaitPage("/metrics", "\ntfsystem_queue_max_jobs 500\n")
	workerPage, _ := worker.AwaitPage("/metrics", "\ntfsystem_failed_changes_total{pool=\"default\"} 0\n")
	expectDocumentedAndWatched(t, driftPage, brokerPage, workerPage)

	expectOutput(t, "db: file /tmp/small is no longer checked", append([]string{"drift", "db", "--forget"}, asProvider...)...)
	must(t, web.WriteFile("/tmp/small", nil, 0o644))
	awaitSeries("things", "web", "1")
	converge(t, client, toWeb, kinds.File{Path: "/tmp/small", Content: new(field.Content("new"))})
	if page := awaitSeries("things", "web", "0"); strings.Contains(page, `host="db"`) {
		t.Errorf("a host that is no longer managed still has series:\n%s", page)
	}
	checks.Signal(syscall.SIGTERM)
	if result := checks.Wait(); result.ExitCode != 0 || strings.Contains(result.Stderr, "content-marker") {
		t.Errorf("it ended with %+v", result)
	}
}

// expectForeignBoxStaysShut puts in a batch what could be the spec of somebody else's job. If it were opened, it would be found the same.
func expectForeignBoxStaysShut(t *testing.T, client *broker.Client, to broker.Recipient, folder keys.Folder) {
	pool, err := folder.PoolPublicKeys()
	must(t, err)
	other, err := nkeys.CreateCurveKeys()
	must(t, err)
	box := &schemas.Sealed{Recipient: pool[0]}
	box.Sender, err = other.PublicKey()
	must(t, err)
	box.Data, err = other.Seal([]byte(`{"path":"/tmp/small"}`), pool[0])
	must(t, err)
	request := broker.Request{Action: schemas.Observe, Spec: recheck.Batch{Things: []recheck.Thing{{Kind: "file", Spec: box}}}, Recipients: []broker.Recipient{to}}
	must(t, client.Do(t.Context(), []broker.Request{request}, func(result broker.Result) {
		if string(result.Before) != `{"same":[false]}` {
			t.Errorf("a box that the pool did not seal gives %s, %v", result.Before, result.Failure)
		}
	}))
}

var (
	sampleLine  = regexp.MustCompile(`(?m)^(\w+)(\{.*\})? `)
	metricName  = regexp.MustCompile(`\b(?:tfsystem|process)_\w+`)
	labelsInUse = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)|\$labels\.(\w+)`)
)

// expectDocumentedAndWatched holds the pages of real daemons against promtool, the guide and the rules.
func expectDocumentedAndWatched(t *testing.T, pages ...string) {
	labelsOf, guide := map[string]string{}, readDeployed(t, "../docs/guides/monitoring.md")
	for _, page := range pages {
		for _, sample := range sampleLine.FindAllStringSubmatch(page, -1) {
			labelsOf[sample[1]] = sample[2] + `,job="",instance=""` // Prometheus adds these.
		}
		for line := range strings.Lines(page) {
			if name, is := strings.CutPrefix(line, "# TYPE tfsystem_"); is && !strings.Contains(guide, "`tfsystem_"+strings.Fields(name)[0]+"`") {
				t.Errorf("the guide lacks tfsystem_%s", name)
			}
		}
	}
	for _, rule := range alertRules(t) {
		metrics := metricName.FindAllString(rule.Expr, -1)
		for _, name := range metrics {
			if labelsOf[name] == "" {
				t.Errorf("%s: no daemon exports %s", rule.Alert, name)
			}
		}
		for _, use := range labelsInUse.FindAllStringSubmatch(rule.Expr+rule.Annotations["summary"]+rule.Annotations["description"], -1) {
			for label := range strings.SplitSeq(use[1]+use[2], ", ") {
				if !slices.ContainsFunc(metrics, func(name string) bool { return strings.Contains(labelsOf[name], label+`="`) }) {
					t.Errorf("%s: none of its metrics has the label %s", rule.Alert, label)
				}
			}
		}
	}
	for _, page := range pages {
		promtool(t, page, "check", "metrics")
	}
}

func TestDriftMistakesAreExplained(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"drift":                   "no history in",
		"drift ,":                 "the list of hosts is empty",
		"drift a --host b":        "either as an argument or with --host",
		"drift --every 0":         "at least 1s",
		"drift --http :0":         "need --every",
		"drift --forget":          "--forget needs hosts",
		"drift --every 5m --json": "none of the others can be",
	} {
		expectRefusal(t, want, strings.Fields(line)...)
	}
}
