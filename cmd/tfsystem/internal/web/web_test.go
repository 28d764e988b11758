package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/worker"
)

func TestMain(m *testing.M) { scenario.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inBackground runs work until the test ends, and then waits for it.
func inBackground(t testing.TB, work func(context.Context) error) {
	var working sync.WaitGroup
	working.Go(func() {
		if err := work(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(working.Wait)
}

func startSite(t testing.TB, dataDir string) *Site {
	site, err := Listen("localhost:0")
	must(t, err)
	inBackground(t, func(ctx context.Context) error { return site.Serve(ctx, queue.Embedded(dataDir)) })
	return site
}

func startBroker(t testing.TB, dataDir string) *embedded.Broker {
	embedded, err := embedded.Open(t.Context(), dataDir)
	must(t, err)
	t.Cleanup(func() { must(t, embedded.Close()) })
	return embedded
}

// submit runs the jobs on this machine, under the hosts' names.
func submit(ctx context.Context, client *broker.Client, action schemas.Action, spec schemas.Spec, hosts ...string) error {
	request := broker.Request{Action: action, Spec: spec}
	for _, host := range hosts {
		request.Recipients = append(request.Recipients, broker.Recipient{Target: schemas.Target{Host: host, Address: schemas.LocalHost}})
	}
	return client.Do(ctx, []broker.Request{request}, func(broker.Result) {})
}

func TestOnlyLoopbackIsListenedOn(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:80": true, "[::1]:0": true, "localhost:0": true,
		":80": false, "0.0.0.0:80": false, "[::]:80": false, "192.0.2.1:80": false, "localhost.example:80": false, "8080": false,
	} {
		if _, err := onLoopback(address); (err == nil) != allowed {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestGuard(t *testing.T) {
	site := startSite(t, filepath.Join(t.TempDir(), "data"))
	bare, token := "http://"+site.listener.Addr().String(), "/"+site.token
	for _, c := range []struct {
		method, path, host string
		want               int
	}{
		{"GET", token + "/", "", http.StatusOK},
		{"GET", token, "", http.StatusOK},
		{"GET", token + "/api/runs", "localhost:9000", http.StatusOK},
		{"GET", token + "/api/runs", "rebound.example", http.StatusMisdirectedRequest},
		{"GET", "/", "", http.StatusForbidden},
		{"GET", "/api/runs", "", http.StatusForbidden},
		{"GET", token + "x/api/runs", "", http.StatusForbidden},
		{"POST", token + "/api/runs", "", http.StatusMethodNotAllowed},
		{"GET", token + "/api/jobs", "", http.StatusBadRequest},
	} {
		request, err := http.NewRequest(c.method, bare+c.path, nil)
		must(t, err)
		request.Host = c.host
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != c.want || response.Header.Get("Content-Security-Policy") != policy || strings.Contains(string(body), site.token) {
			t.Errorf("%+v: got %s, %v\n%s", c, response.Status, response.Header, body)
		}
	}
}

// cellIs is true once the canvas has a state's colour in a cell of a small grid.
func cellIs(row, column int, state string) string {
	x, y := cellAt(row, column)
	return fmt.Sprintf(`"#" + [...document.querySelector("canvas").getContext("2d").getImageData(%v, %v, 1, 1).data.slice(0, 3)]
		.map(n => n.toString(16).padStart(2, "0")).join("") === getComputedStyle(document.body).getPropertyValue("--%s")`, x, y, state)
}

func cellAt(row, column int) (x, y float64) { return float64(104 + 36*column), float64(147 + 22*row) }

// testLiveJobs has a site that was started before the history, and hosts that write markup.
func testLiveJobs(t *testing.T, b *browser) {
	dir := t.TempDir()
	dataDir := filepath.Join(dir, "data")
	site := startSite(t, dataDir)
	defer b.leave() // The site ends with this step.
	b.visit(site.URL())
	b.awaitText("main", "No runs yet")

	embedded := startBroker(t, dataDir)
	client := embedded.Client()
	inBackground(t, func(ctx context.Context) error { return worker.Run(ctx, embedded.Queue(), all.Kinds()) })
	must(t, submit(t.Context(), client, schemas.Observe, kinds.Dir{Path: field.Path(filepath.Join(dir, "<b>missing"))}, "web10"))
	b.awaitText("#summary", "Reads 1 / 1")
	b.await(cellIs(0, 0, "differs"))

	// The page moves on to a new run, and shows its jobs as they go.
	const markup = `<img src=x onerror="document.title=1"><script>document.title=1</script>`
	client.BeginRun("apply")
	must(t, submit(t.Context(), client, schemas.Converge, kinds.Command{Command: "true"}, "web10", "web9", "<i>x"))
	inBackground(t, func(ctx context.Context) error {
		script := `printf '%s\033[2J\n' '` + markup + `'; until [ -e go ]; do sleep 0.1; done; echo '<u>bye' >&2; exit 3`
		return submit(ctx, client, schemas.Converge, kinds.Command{Command: field.Script(script), Dir: field.Path(dir)}, "web10")
	})
	b.awaitText("#summary", "Changes 3 / 4 2 hosts done 1 running 0 failed")
	b.awaitText("#runs a:first-child", "Running, 3 of 4 jobs")
	b.awaitText("#shown", "3 hosts, 2 resources")
	b.await(cellIs(2, 0, "changed") + " && " + cellIs(2, 1, "running") + " && " + cellIs(1, 1, "card"))
	b.awaitText("#panel", "<i>x")

	x, y := cellAt(2, 1)
	b.click("canvas", x, y)
	b.awaitText("#panel", "cmd printf running")
	b.awaitText("#panel pre", markup+`\x1b[2J`)
	must(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	b.awaitText("#panel", "cmd printf failed exit code 3")
	b.awaitText("#panel .stderr", "<u>bye")
	b.await(`document.title === "tfsystem" && !document.querySelector("main :is(img, script, b, u, i)")`)
	b.await(cellIs(0, 1, "failed")) // Failed hosts come first.

	b.click("#only [value=failed]", 5, 5)
	b.awaitText("#shown", "1 of 3 hosts")
	b.click("#only [value='']", 5, 5)
	b.click("#filter", 20, 5)
	b.call("Input.insertText", fields{"text": "WEB"}, nil)
	b.awaitText("#shown", "2 of 3 hosts")

	b.click("#views [value=timeline]", 5, 5)
	b.awaitText("#timeline", "cmd true cmd printf")
	b.await(`!!document.querySelector("#timeline .span .failed") && !!document.querySelector("#timeline .slot .changed")`)
	b.click("#runs a:last-child", 5, 5)
	b.awaitText("#shown", "1 host, 1 resource")
	b.awaitText("#panel", "<b>missing")
}
