package web

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab/cluster"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

var (
	clusterHosts = flag.Int("hosts", 10_000, "how many hosts BenchmarkCluster simulates")
	clusterFiles = flag.Int("files", 5, "how many files it puts on each")
)

// watchCounts looks at the page for as long as that stays open. It counts the pictures of an apply under way, and keeps those that cannot be true.
const watchCounts = `window.seen = { live: 0, wrong: [] }; let before = 0; setInterval(() => {
	const number = (text) => Number(text.replaceAll(",", ""));
	const hosts = [...document.querySelectorAll(".figure strong")].reduce((sum, figure) => sum + number(figure.textContent), 0);
	const [, ended, total] = /Changes([\d,]+) \/ ([\d,]+)/.exec(document.querySelector(".bars")?.textContent)?.map(number) ?? [];
	if (total === undefined) return;
	if (ended < before || ended > total || total > %[1]d * %[2]d || hosts > %[1]d) seen.wrong.push([before, ended, total, hosts]);
	if (ended > before && ended < %[1]d * %[2]d) seen.live++;
	before = ended;
}, 250)`

// BenchmarkCluster has the page open on three nodes during an apply on simulated hosts, and a plan that finds one drifted. It runs once.
func BenchmarkCluster(b *testing.B) {
	count, files, words := *clusterHosts, *clusterFiles, message.NewPrinter(language.English)
	hosts, workerFlags := simulate(b, count)
	queue, err := cluster.Start(b.Context(), cluster.Options{Program: filepath.Join(scenario.BinDir(), "tfsystem"), Dir: b.TempDir()})
	must(b, err)
	b.Cleanup(queue.Close)
	must(b, queue.AddWorkers(b.Context(), 2, workerFlags...))
	w, page := scenario.NewWorkspace(b, scenario.Terraform), startBrowser(b)
	w.Timeout, page.timeout = time.Hour, 5*time.Minute
	w.WriteFile("main.tf", fmt.Sprintf(simulatedConfig, count, queue.Queue(), files))
	auditor := []string{"--server", queue.URL(), "--keys", string(queue.Keys.Folder(keys.Auditor))}
	timed := func(unit string, do func()) {
		began := time.Now()
		do()
		b.ReportMetric(time.Since(began).Seconds(), "s/"+unit)
	}

	ui, url := startUI(b, w, auditor...)
	page.visit(url)
	page.awaitText("main", "No runs yet")
	page.evaluate(fmt.Sprintf(watchCounts, count, files))
	timed("apply", func() {
		apply := w.Start("apply", "-auto-approve")
		page.awaitRows(`^web`)
		sinceFirstJob, _ := page.evaluate(`(now => fetch("api/runs").then(r => r.json()).then(({runs}) => now - Date.parse(runs.items[0].started)))(Date.now())`).(float64)
		b.ReportMetric(sinceFirstJob/1000, "s/first-grid")
		if result := apply.Wait(); result.ExitCode != 0 {
			b.Fatal(result.Stderr)
		}
	})
	applied := words.Sprintf("Changes %d / %[1]d %d hosts done", count*files, count)
	timed("lag", func() { page.awaitText("#summary", applied) })
	if page.evaluate("seen.live > 0 && seen.wrong.length === 0") != true {
		b.Fatalf("during the apply the page showed %v", page.evaluate("seen"))
	}
	page.awaitText("#shown", words.Sprintf("%d hosts, %d resource", count, files))
	applyRun, last := page.shownRun(), fmt.Sprint("web", count)

	must(b, hosts[count-1].Edit("/srv/0.conf", "edited\n"))
	w.Plan()
	page.awaitText(".figures", words.Sprintf("%d hosts the same 1 drifted", count-1))
	page.awaitRows("^" + last + ": Drifted")
	timed("filter", func() {
		page.follow("#only button", "Drifted")
		page.awaitText("#shown", words.Sprintf("1 of %d hosts", count))
	})
	timed("host-jobs", func() {
		page.follow("#panel a", last)
		page.awaitText("#panel", "system_file.conf[0] differs")
	})
	timed("host-story", func() {
		page.follow("#panel a", "All its jobs")
		page.awaitText("#story-title", fmt.Sprintf("Changes on %s %d change", last, files))
	})
	timed("path-story", func() {
		page.follow("#changes a", "system_file.conf[0]")
		page.awaitText("#story-title", words.Sprintf("Changes to /srv/0.conf %d changes", count))
	})
	b.ReportMetric(peakMiB(b, ui), "MiB/server")

	timed("cold-grid", func() {
		_, url := startUI(b, w, auditor...)
		page.visit(url + "#run=" + applyRun)
		page.awaitText("#summary", applied)
	})
	if len(page.complaints) > 0 {
		b.Errorf("the page complained of %q", page.complaints)
	}
	b.ReportMetric(0, "ns/op")
}

func peakMiB(b *testing.B, of program) (mib float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", of.Pid))
	must(b, err)
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(field, &mib)
	must(b, err)
	return mib / 1024
}
