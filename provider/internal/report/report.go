// Package report turns what went wrong on many hosts into a few Terraform diagnostics, one for each cause.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	shownHosts  = 10
	shownCauses = 10
)

// Errorf is one error, without a detail.
func Errorf(format string, args ...any) diag.Diagnostics {
	return diag.Diagnostics{diag.NewErrorDiagnostic(Printable(fmt.Sprintf(format, args...)), "")}
}

// Error is empty for nil.
func Error(err error) diag.Diagnostics {
	if err == nil {
		return nil
	}
	return Errorf("%v", err)
}

// Invalid is an error about the value of a top-level attribute.
func Invalid(attribute string, problem error) diag.Diagnostics {
	return diag.Diagnostics{check.Invalid(path.Root(attribute), problem)}
}

// Validate finds the faults that span attributes, which no one attribute's validator can see.
func Validate(spec schemas.Spec) diag.Diagnostics {
	err := field.Validate(spec)
	if fault, ok := errors.AsType[*schemas.FieldError](err); ok {
		return Invalid(fault.Field, fault.Problem)
	}
	return Error(err)
}

// Failures is what went wrong, or is worth a warning, by host.
type Failures map[string]*schemas.Failure

// Note adds a message that has no error code.
func (f Failures) Note(host, message string) { f[host] = &schemas.Failure{Message: message} }

// SetAll gives hosts the same failure.
func (f Failures) SetAll(hosts []string, failure *schemas.Failure) {
	for _, name := range hosts {
		f[name] = failure
	}
}

// Passed lists the hosts that have no failure.
func (f Failures) Passed(hosts []string) []string {
	return lists.Filter(hosts, func(name string) bool { return f[name] == nil })
}

// Take removes the failures that match, and returns them.
func (f Failures) Take(match func(host string, failure *schemas.Failure) bool) Failures {
	taken := Failures{}
	for host, failure := range f {
		if match(host, failure) {
			taken[host] = failure
			delete(f, host)
		}
	}
	return taken
}

// TakeCode takes the failures that have one of the codes.
func (f Failures) TakeCode(codes ...schemas.Code) Failures {
	return f.Take(func(_ string, failure *schemas.Failure) bool { return slices.Contains(codes, failure.Code) })
}

// Errors has one error for each cause: "HOSTS: KEY: CAUSE". The key names the resource, and advice ends the detail.
func (f Failures) Errors(key, advice string) (diagnostics diag.Diagnostics) {
	f.report(key, advice, diagnostics.AddError)
	return diagnostics
}

// Warnings is like Errors.
func (f Failures) Warnings(key, advice string) (diagnostics diag.Diagnostics) {
	f.report(key, advice, diagnostics.AddWarning)
	return diagnostics
}

func (f Failures) report(key, advice string, add func(summary, detail string)) {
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
		summary := strings.ReplaceAll(Hosts(hosts)+": "+key+": "+first.Message, "\n", `\n`)
		add(Printable(summary), Printable(strings.Trim(detail+"\n\n"+advice, "\n")))
	}
	if len(causes) > shownCauses {
		add(Summary(slices.Concat(causes[shownCauses:]...), key, "failed for other reasons"), "`tfsystem jobs` lists the outcome on every host.")
	}
}

var (
	numericAddress = regexp.MustCompile(`\d+(\.\d+){3}(:\d+)?|\[[\da-f:]+\](:\d+)?`)
	keyFingerprint = regexp.MustCompile(`SHA256:[\w+/]+`)
)

// byCause groups the hosts whose messages differ only in the host, largest group first.
func (f Failures) byCause() [][]string {
	groups := map[string][]string{}
	for _, host := range lists.Keys(f) {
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

// Hosts names the first ten hosts, and counts the rest.
func Hosts(hosts []string) string { return lists.Abbreviate(hosts, ", ", shownHosts) }

// Summary is the first line of a diagnostic about a resource on some hosts.
func Summary(hosts []string, key, message string) string {
	return Printable(Hosts(hosts) + ": " + key + ": " + message)
}

// Printable keeps what a host said from driving the user's terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}
