package web

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab/labtest"
)

var screenshots = flag.String("screenshots", "", "a `folder` for a picture of the page after each step")

// browser is a tab of headless Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t        testing.TB
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	session  string
	calls    int
	timeout  time.Duration

	// requests has every address that the page has asked for, and complaints its errors and policy violations.
	requests, complaints []string
}

type fields = map[string]any

func startBrowser(t testing.TB) *browser {
	path, err := exec.LookPath("chromium")
	labtest.Require(t, err == nil, "needs chromium on PATH")
	profile, err := os.MkdirTemp("", "chromium-")
	must(t, err)
	chromium := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--window-size=1440,900",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-extensions", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox")
	}
	b := &browser{t: t, timeout: time.Minute}
	input, commands, err := os.Pipe()
	must(t, err)
	answers, output, err := os.Pipe()
	must(t, err)
	b.commands, b.answers, b.reader = commands, answers, bufio.NewReader(answers)
	chromium.ExtraFiles, chromium.Env = []*os.File{input, output}, append(os.Environ(), "HOME="+profile, "TMPDIR="+profile)
	must(t, chromium.Start())
	input.Close()
	output.Close()
	t.Cleanup(func() {
		commands.Close() // That ends Chromium.
		defer time.AfterFunc(10*time.Second, func() { _ = chromium.Process.Kill() }).Stop()
		_ = chromium.Wait()
		answers.Close()
		os.RemoveAll(profile)
	})

	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", fields{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", fields{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Network", "Log", "Runtime"} {
		b.call(domain+".enable", nil, nil)
	}
	return b
}

// try returns the error with which Chromium refused, as it does while a page is being replaced.
func (b *browser) try(method string, params fields, result any) error {
	b.t.Helper()
	b.calls++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  fields `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.calls, method, params, b.session})
	must(b.t, err)
	_, err = b.commands.Write(append(command, 0))
	must(b.t, err)
	must(b.t, b.answers.SetReadDeadline(time.Now().Add(b.timeout)))
	for {
		data, err := b.reader.ReadBytes(0)
		must(b.t, err)
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct {
				Request struct{ URL string }
				Entry   struct{ Level string }
			}
		}
		must(b.t, json.Unmarshal(data[:len(data)-1], &message))
		switch {
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		case message.Params.Entry.Level == "error" || message.Method == "Runtime.exceptionThrown":
			b.complaints = append(b.complaints, string(data))
		case message.ID != b.calls:
		case message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error)
		default:
			return json.Unmarshal(message.Result, &result)
		}
	}
}

func (b *browser) call(method string, params fields, result any) {
	b.t.Helper()
	must(b.t, b.try(method, params, result))
}

func (b *browser) visit(url string) { b.call("Page.navigate", fields{"url": url}, nil) }

// leave returns once the page has gone.
func (b *browser) leave() {
	b.visit("about:blank")
	b.await(`location.href === "about:blank"`)
}

// evaluate returns nil for a script that throws.
func (b *browser) evaluate(script string) any {
	var answer struct{ Result struct{ Value any } }
	_ = b.try("Runtime.evaluate", fields{"expression": script, "returnByValue": true, "awaitPromise": true}, &answer)
	return answer.Result.Value
}

func (b *browser) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(b.timeout); b.evaluate(condition) != true; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\n%v\n%q", condition, b.evaluate("document.body.innerText.slice(0, 6000) + "+rowsScript), b.complaints)
		}
	}
}

// awaitText waits until an element shows the text, with any white space between its words.
func (b *browser) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(e => e.checkVisibility() && e.innerText.replace(/\s+/g, " ").includes(%q))(document.querySelector(%q))`, text, selector))
}

// rowsScript has the visible rows of the grid, as a screen reader gets them.
const rowsScript = `[...document.querySelectorAll("canvas p")].map(row => row.textContent + "\n").join("")`

// awaitRows waits until the grid's visible rows, one on each line, match a pattern.
func (b *browser) awaitRows(pattern string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector("canvas").checkVisibility() && new RegExp(%q).test(%s)`, pattern, rowsScript))
}

// inView is true if all of an element is in the window, and nothing covers its middle.
func inView(selector string) string {
	return fmt.Sprintf(`(e => (({left, top, right, bottom}) => left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight &&
		e.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2)))(e.getBoundingClientRect()))(document.querySelector(%q))`, selector)
}

// click presses the mouse at an offset into an element.
func (b *browser) click(selector string, x, y float64) {
	b.t.Helper()
	b.clickOn(fmt.Sprintf("document.querySelector(%q)", selector), x, y)
}

// follow clicks the first of the elements that has the text.
func (b *browser) follow(selector, text string) {
	b.t.Helper()
	b.clickOn(fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.innerText.includes(%q))", selector, text), 5, 5)
}

func (b *browser) clickOn(element string, x, y float64) {
	b.t.Helper()
	b.await(element + "?.checkVisibility()")
	x, y = b.locate(element, x, y)
	for _, step := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", fields{"type": step, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
	}
}

func (b *browser) hover(selector string, x, y float64) {
	b.t.Helper()
	x, y = b.locate(fmt.Sprintf("document.querySelector(%q)", selector), x, y)
	b.call("Input.dispatchMouseEvent", fields{"type": "mouseMoved", "x": x, "y": y}, nil)
}

// locate scrolls to an element, and returns where in the window an offset into it is.
func (b *browser) locate(element string, x, y float64) (float64, float64) {
	b.t.Helper()
	corner, found := b.evaluate(`(e => { e.scrollIntoView({block: "nearest"}); const {x, y} = e.getClientRects()[0]; return [x, y] })(` + element + ")").([]any)
	if !found {
		b.t.Fatalf("the page has no %s", element)
	}
	return corner[0].(float64) + x, corner[1].(float64) + y
}

func (b *browser) press(keys ...string) {
	for _, key := range keys {
		b.call("Input.dispatchKeyEvent", fields{"type": "keyDown", "key": key}, nil)
	}
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", fields{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// step is a subtest that has the browser. The page may ask for nothing but the site's own, and have nothing to complain of.
func (b *browser) step(t *testing.T, name string, test func(t *testing.T)) {
	defer func() { b.t = t }()
	t.Run(name, func(t *testing.T) {
		b.t, b.requests, b.complaints = t, nil, nil
		b.resize(1400, 800)
		defer b.photograph(name)
		test(t)
		foreign := slices.DeleteFunc(b.requests, func(url string) bool { return strings.HasPrefix(url, "http://127.0.0.1:") })
		if len(foreign) > 0 || len(b.complaints) > 0 {
			t.Errorf("the page asked for %q, and complained of %q", foreign, b.complaints)
		}
	})
}

func (b *browser) photograph(name string) {
	if *screenshots != "" {
		var picture struct{ Data []byte }
		b.call("Page.captureScreenshot", nil, &picture)
		must(b.t, os.WriteFile(filepath.Join(*screenshots, strings.ReplaceAll(name, " ", "_")+".png"), picture.Data, 0o600))
	}
}
