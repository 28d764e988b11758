package kinds_test

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestPathPatterns(t *testing.T) {
	names := []string{"a.log", "cache", "cache/x", "app/cache/x", "app/b.log", "app/.env", "caches"}
	for pattern, want := range map[kinds.PathPattern]string{
		"*.log": "a.log app/b.log", "/*.log": "a.log", "./cache": "cache cache/x", "cache/": "cache cache/x app/cache/x", "*env": "app/.env",
		"app/*.log": "app/b.log", "**/cache/x": "cache/x app/cache/x", "*/x": "cache/x", "{a,b}.log": "a.log app/b.log",
	} {
		var got []string
		for _, name := range names {
			if (kinds.PathPatterns{pattern}).Cover(name) {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want || pattern.Check() != nil {
			t.Errorf("%s covers %q: %v", pattern, got, pattern.Check())
		}
	}
}

func TestNodeAttributesThatAreRefused(t *testing.T) {
	const secret = "hunter2"
	owned := kinds.Ownership{Owner: "app"}
	excluding := func(pattern kinds.PathPattern) schemas.Spec {
		return kinds.Dir{Path: "/a", Ownership: owned, EnforceOwnership: true, Exclude: kinds.PathPatterns{pattern}}
	}
	for _, c := range []struct {
		spec  schemas.Spec
		words string
	}{
		{kinds.Dir{Path: "/", Ownership: owned, EnforceOwnership: true}, "enforce_ownership: is refused for the root"},
		{kinds.Dir{Path: "/a", Ownership: kinds.Ownership{Mode: "0750"}, EnforceOwnership: true}, "enforce_ownership: needs an owner"},
		{kinds.Dir{Path: "/a", EntryModes: kinds.EntryModes{FileMode: "0640"}}, "file_mode: needs source or"},
		{kinds.Dir{Path: "/a", Exclude: kinds.PathPatterns{"x"}}, "exclude: needs source or"},
		{kinds.Dir{Path: "/a", EnforceOwnership: true, EntryModes: kinds.EntryModes{FileMode: "u+s"}}, "no setuid"},
		{kinds.Dir{Path: "/a", EnforceOwnership: true, EntryModes: kinds.EntryModes{DirMode: "a-x"}}, "must let the owner"},
		{excluding("!keep"), "cannot negate"},
		{excluding("../x"), "beneath path"},
		{excluding("/"), "beneath path"},
		{excluding("[a"), "wildcards"},
		{excluding("cache\r"), "white space"},
		{kinds.File{Path: "/a", RemoteSource: "//a"}, "is the file itself"},
		{kinds.File{Path: "/a", RemoteSource: "/b", Content: new(field.Content(""))}, "conflicts with content"},
		{kinds.Download{Path: "/a", URL: "http://h/", SHA512: "abc"}, "128 hex digits"},
		{kinds.Download{Path: "/a", URL: "http://h/", Headers: kinds.Headers{"A": secret + "\nB: c"}}, "one line"},
		{kinds.Download{Path: "/a", URL: "http://h/", Headers: kinds.Headers{"A: " + secret: "b"}}, "without a colon"},
		{kinds.Download{Path: "/a", URL: "http://h/", Proxy: "proxy:3128"}, "must be an http://"},
		{kinds.Download{Path: "/a", URL: "http://h/", Proxy: "http://me:1/" + secret + "@proxy"}, "percent-encoded"},
		{kinds.Dir{Path: "/a", Selection: kinds.Selection{OlderThan: "30"}}, "with its unit"},
		{kinds.Dir{Path: "/a", Selection: kinds.Selection{LargerThan: "9999999999T"}}, "whole number"},
		{kinds.Dir{Path: "/a", Selection: kinds.Selection{Type: "f -delete"}}, `"file", "directory" or "link"`},
	} {
		if err := field.Validate(c.spec); err == nil || !strings.Contains(err.Error(), c.words) || strings.Contains(err.Error(), secret) {
			t.Errorf("%+v gives %v, and not %q", c.spec, err, c.words)
		}
	}
}

func FuzzSelection(f *testing.F) {
	for _, seed := range []string{"30d", "1h30m", "10 MiB", "0", "/a/**/{b,c}/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if age := kinds.Age(text); age.Check() == nil && age.Minutes() < 1 {
			t.Errorf("%q is %d minutes", text, age.Minutes())
		}
		if size := kinds.Size(text); size.Check() == nil && (size.Bytes() == 0) != (strings.Trim(text, "0 kmgtibKMGTIB") == "") {
			t.Errorf("%q is %d bytes", text, size.Bytes())
		}
		// find is given the literal ones, and must prune no more than they cover.
		pattern := kinds.PathPattern(text)
		if glob, _ := pattern.Split(); pattern.Check() == nil && pattern.IsLiteral() && !(kinds.PathPatterns{pattern}).Cover(glob+"/x") {
			t.Errorf("%q does not cover %q", text, glob)
		}
	})
}
