package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/schemas"
)

const (
	namedHosts  = 10
	shownCauses = 10
)

// failures is what went wrong, by host.
type failures map[string]*schemas.Failure

func failed(err error) diag.Diagnostics {
	return diag.Diagnostics{diag.NewErrorDiagnostic(printable(err.Error()), "")}
}

func (f failures) remark(host, message string) { f[host] = &schemas.Failure{Message: message} }

func (f failures) blame(hosts []string, failure *schemas.Failure) {
	for _, name := range hosts {
		f[name] = failure
	}
}

// spare lists the hosts that have not failed.
func (f failures) spare(hosts []string) []string {
	return keep(hosts, func(name string) bool { return f[name] == nil })
}

// extract moves out the failures that match.
func (f failures) extract(match func(host string, failure *schemas.Failure) bool) failures {
	taken := failures{}
	for host, failure := range f {
		if match(host, failure) {
			taken[host] = failure
			delete(f, host)
		}
	}
	return taken
}

func isUnreachable(_ string, failure *schemas.Failure) bool {
	return failure.Code == schemas.CodeUnreachable
}

// cannotConnect reports whether a job never got a hold of its machine.
func cannotConnect(_ string, failure *schemas.Failure) bool {
	return slices.Contains([]schemas.Code{schemas.CodeUnreachable, schemas.CodeLogin, schemas.CodeHostKey, schemas.CodeLost}, failure.Code)
}

func (f failures) errors(thing, advice string) (diagnostics diag.Diagnostics) {
	f.report(thing, advice, diagnostics.AddError)
	return diagnostics
}

func (f failures) warnings(thing, advice string) (diagnostics diag.Diagnostics) {
	f.report(thing, advice, diagnostics.AddWarning)
	return diagnostics
}

// report makes one diagnostic of each cause: "HOSTS: THING: CAUSE; WAY OUT".
func (f failures) report(thing, advice string, add func(summary, detail string)) {
	causes := f.byCause()
	for _, hosts := range causes[:min(len(causes), shownCauses)] {
		first := f[hosts[0]]
		detail := first.Detail
		if detail != "" && len(hosts) > 1 {
			detail = "On " + hosts[0] + ":\n" + detail
		}
		if detail != "" {
			detail = "  " + strings.ReplaceAll(detail, "\n", "\n  ") // Terraform does not wrap indented lines.
		}
		summary := strings.ReplaceAll(hostList(hosts)+": "+thing+": "+first.Message, "\n", `\n`)
		add(printable(summary), printable(strings.Trim(detail+"\n\n"+advice, "\n")))
	}
	if len(causes) > shownCauses {
		add(printable(hostList(slices.Concat(causes[shownCauses:]...))+": "+thing+": failed for other reasons"),
			"`tfsystem jobs` lists the outcome on every host.")
	}
}

var (
	numericAddress = regexp.MustCompile(`\d+(\.\d+){3}(:\d+)?|\[[\da-f:]+\](:\d+)?`)
	keyFingerprint = regexp.MustCompile(`SHA256:[\w+/]+`)
)

// byCause groups the hosts whose messages differ only in the host, largest group first.
func (f failures) byCause() [][]string {
	groups := map[string][]string{}
	for _, host := range slices.Sorted(maps.Keys(f)) {
		cause := keyFingerprint.ReplaceAllString(numericAddress.ReplaceAllString(f[host].Message, ""), "")
		endpoint, _ := schemas.ParseEndpoint(host)
		words := strings.FieldsFunc(cause, func(r rune) bool { return strings.ContainsRune(` :;,@"()`, r) })
		cause = strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == endpoint.Name }), " ")
		groups[cause] = append(groups[cause], host)
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b []string) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a[0], b[0]))
	})
}

func hostList(hosts []string) string {
	if len(hosts) <= namedHosts {
		return strings.Join(hosts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(hosts[:namedHosts], ", "), len(hosts)-namedHosts)
}

// printable keeps what a host said from driving the user's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}
