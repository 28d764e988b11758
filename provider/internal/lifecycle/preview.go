package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/when"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Previewer is a Model whose plan asks the hosts what an apply would do to each. The apply then does just that.
type Previewer interface {
	// Question is nil while the attributes are not known.
	Question() schemas.Spec
	// IsDue says which hosts to ask.
	IsDue(memo json.RawMessage, stamps []string) bool
	// Matters reports whether a host with this state is worth listing.
	Matters(state json.RawMessage) bool
	// SetAnswers takes the state of each host that has answered, and leaves it to the apply if that is nil.
	SetAnswers(states map[string]json.RawMessage) error
}

// preview asks only once. Terraform plans again during the apply, when the hosts may have other answers.
func (i *instance) preview(ctx context.Context, prior *instance) (diagnostics diag.Diagnostics) {
	previewer, is := i.model.unerased().(Previewer)
	if !is {
		return nil
	}
	defer i.model.Store()
	members, err := i.Members() // planWork reports the error.
	question := previewer.Question()
	if err != nil || question == nil || !i.Values["when"].IsFullyKnown() {
		return report.Error(previewer.SetAnswers(nil))
	}
	id := ""
	if prior != nil {
		id = i.Private.ID
	}
	asked, _ := json.Marshal([]any{id, question, members, i.Values["when"].String()}) // Specs always encode.
	key := schemas.Digest(asked)
	// Another provider block may ask the same of its own hosts. The logins tell them apart, unless only the apply knows those.
	exactKey := key + i.loginsDigest(members)
	answers, recalled := i.Plans.Answers(exactKey)
	if !recalled {
		answers, recalled = i.Plans.Answers(key)
	}
	if !recalled {
		answers, diagnostics = i.ask(ctx, question, i.toPreview(previewer, members))
		if prior != nil { // Creates have no id yet, so those that ask the same share their answers.
			maps.DeleteFunc(answers, func(_ string, state json.RawMessage) bool { return !previewer.Matters(state) })
		}
		if slices.ContainsFunc(members, func(name string) bool { return i.Settings.Host(name).Certainty != settings.Known }) {
			exactKey = key
		}
		i.Plans.AddAnswers(exactKey, answers)
	}
	return append(diagnostics, report.Error(previewer.SetAnswers(answers))...)
}

func (i *instance) loginsDigest(hosts []string) string {
	logins := lists.Map(hosts, func(name string) string {
		to := i.To(name)
		return fmt.Sprint(to.Target, to.Access.SSH.User, to.Access.SSH.Port, to.Access.SSH.Jump)
	})
	return schemas.DigestText(strings.Join(logins, "\n"))
}

func (i *instance) toPreview(previewer Previewer, members []string) []string {
	stamps := i.stamper(members)
	return lists.Filter(members, func(name string) bool {
		host := i.Host(name)
		if host == nil || i.Replaced(name) {
			host = &hoststate.Host{}
		}
		return i.Settings.Reaches(name) && i.Settings.Host(name).Certainty == settings.Known &&
			host.Observed.Problem == nil && !i.IsUnreachable(name) && previewer.IsDue(host.Memo, stamps(name))
	})
}

func (i *instance) ask(ctx context.Context, question schemas.Spec, hosts []string) (map[string]json.RawMessage, diag.Diagnostics) {
	route := func(name string) broker.Recipient {
		if i.Host(name) == nil {
			return i.To(name)
		}
		return i.ToMember(name)
	}
	chosen, _, unchosen := when.Choose(ctx, i.Block, hosts, route)
	all := i.Observe(ctx, question, chosen, route)
	problems, answers := all.Failures(), map[string]json.RawMessage{}
	for _, name := range problems.Passed(chosen) {
		answers[name] = all[name].Before
	}
	maps.Copy(problems, unchosen)
	// The same apply may be what lets us into a new host.
	early := problems.Take(func(name string, failure *schemas.Failure) bool {
		return failure.Code == schemas.CodeUnreachable || i.Host(name) == nil && failure.Code == schemas.CodeLogin
	})
	return answers, append(early.Warnings(i.key(), "It gets nothing from this apply. The next plan asks again."), problems.Errors(i.key(), "")...)
}
