package jinja_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/filters"
)

func TestGuideListsEachFilterAndTest(t *testing.T) {
	guide := read(t, "../../../../docs/guides/jinja.md")
	for kind, isTest := range map[string]bool{"filters": false, "tests": true} {
		supported, refused := filters.Names(isTest)
		for heading, want := range map[string][]string{"Supported " + kind: supported, "Refused " + kind: refused} {
			_, after, _ := strings.Cut(guide, "**"+heading+":**")
			paragraph, _, _ := strings.Cut(after, "\n\n")
			if got := strings.Fields(strings.NewReplacer("`", "", ",", "", ".", "").Replace(paragraph)); !slices.Equal(got, want) {
				t.Errorf("%s should be:\n`%s`.", heading, strings.Join(want, "`, `"))
			}
		}
	}
}

func TestEachFilterAndTestIsComparedWithAnsible(t *testing.T) {
	templates := strings.Join(ownTemplates(t), "")
	for before, isTest := range map[string]bool{`(\| |map\(')`: false, `[ ']`: true} {
		names, _ := filters.Names(isTest)
		for _, name := range names {
			if !regexp.MustCompile(before + regexp.QuoteMeta(name) + `\W`).MatchString(templates) {
				t.Errorf("no template in testdata uses %s", name)
			}
		}
	}
}
