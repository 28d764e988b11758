package pypkg

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestVersionsAreOrderedAsPEP440Has(t *testing.T) {
	ascending := strings.Fields("0.9 1.dev1 1.0.dev10 1a1.dev1 1a1 1a1.post1.dev1 1a1.post1 1a10 1b1 1rc1 1 1.post1.dev1 1.post1 1.0.1 1.9 1.10 99999999999999999999 1!0")
	for i, low := range ascending {
		for j, high := range ascending {
			if got := Specifier(">=" + low).Allows(high); got != (i <= j) {
				t.Errorf("%s >= %s is %v", high, low, got)
			}
		}
	}
}

func TestSpecifiers(t *testing.T) {
	for _, c := range []struct{ specifier, allowed, refused string }{
		{">= 2.31, < 3", "2.31 2.31.0+cpu 2.99rc1", "2.4 3 3.0rc1 3.dev0 odd"},
		{"~=2.2", "2.2 2.10", "2.1 3.0 1!2.2"},
		{"~=1.4.5a4", "1.4.5a4 1.4.9", "1.4.5a3 1.5"},
		{"==1.0.*", "1 1.0.9 1.0a1 1.0.post1", "1.1 1.01"},
		{"!=1.5.*,!=2", "1.4 1.50 2.1", "1.5.1 2.0 2+cpu"},
		{">1.7", "1.7.1 1.8a1", "1.7 1.7.post1 1.7+cpu"},
		{">1.7.post2", "1.7.post3", "1.7.post2"},
		{"<2rc2", "2rc1", "2rc2 2"},
		{"<=2", "2+cpu 2rc1", "2.post1"},
		{"===odd", "ODD", "1"},
	} {
		specifier := Specifier(c.specifier)
		if err := specifier.Check(); err != nil || specifier.Exact() != "" {
			t.Errorf("%s: %v, or it counts as exact", specifier, err)
		}
		for want, versions := range map[bool]string{true: c.allowed, false: c.refused} {
			for version := range strings.FieldsSeq(versions) {
				if specifier.Allows(version) != want {
					t.Errorf("%s allows %s: %v", specifier, version, !want)
				}
			}
		}
	}
	for _, bad := range []Specifier{"", " ", "latest", "2.*", "~=2", ">=2.*", ">=1,", ">=1 <2", "~> 1", "^1", "<1+cpu", "==1a1.*", ">=1;x", "1,2"} {
		if bad.Check() == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

var linux = Platform{"python_version": "3.11", "sys_platform": "linux", "platform_release": "6.1.0-amd64"}

func TestMarkers(t *testing.T) {
	for marker, want := range map[string]bool{
		`python_version >= "3.9" and python_version<'4.0'`:                                 true,
		`"3.9" > python_version`:                                                           false,
		`sys_platform == "linux" or sys_platform == "win32" and python_version == "2.*"`:   true,
		`(sys_platform == "linux" or sys_platform == "win32") and python_version == "2.*"`: false,
		`"amd" in platform_release and sys_platform not in "darwin win32"`:                 true,
	} {
		if meets, valid := linux.Meets(marker); meets != want || !valid {
			t.Errorf("%s: got %v, valid: %v", marker, meets, valid)
		}
	}
	for _, bad := range []string{"", `os == "a"`, `sys_platform`, `sys_platform = "a"`, `("a" == "a"`, `"a" == "a" "b"`, `"a" not "b"`, strings.Repeat("(", 1<<20)} {
		if _, valid := linux.Meets(bad); valid {
			t.Errorf("%.40s was accepted", bad)
		}
	}
}

const sampleFile = `# Pinned \
--index-url https://ci:hunter2@example.org/simple

Flask [Async] (>= 3, <4)  # why
a_b==1.0 ; python_version >= "3.9" \
    --hash=sha256:00 \
    --hash=sha256:11
-r 'more files.txt'
--constraint=/etc/bounds.txt
last`

func TestRequirementsAsPeopleSaveThem(t *testing.T) {
	want := []Line{
		{Number: 4, Requirement: Requirement{"flask", []string{"async"}}, Specifier: ">= 3, <4"},
		{Number: 5, Requirement: Requirement{Name: "a-b"}, Specifier: "==1.0", Marker: `python_version >= "3.9"`},
		{Number: 8, Include: "more files.txt"},
		{Number: 9, Include: "/etc/bounds.txt", Constrains: true},
		{Number: 10, Requirement: Requirement{Name: "last"}},
	}
	rapid.Check(t, func(t *rapid.T) {
		text := sampleFile + rapid.SampledFrom([]string{"", "\n", " \n\n"}).Draw(t, "end")
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending"))
		switch rapid.IntRange(0, 2).Draw(t, "encoding") {
		case 1:
			text = "\ufeff" + text
		case 2:
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		}
		if got, err := ParseRequirements([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestRequirementsThatCannotBeJudged(t *testing.T) {
	for _, line := range []string{
		"-e .", ".", "./hunter2", "hunter2-1-py3-none-any.whl", "git+https://u:hunter2@h/a#egg=a", "a @ https://u:hunter2@h/a.zip",
		"-r https://u:hunter2@h/r.txt", "a=hunter2", "a==${hunter2}", "a hunter2", "--hunter2",
	} {
		if _, err := ParseRequirements([]byte("a\n" + line)); err == nil || !strings.HasPrefix(err.Error(), "line 2 ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func FuzzRequirements(f *testing.F) {
	f.Add(sampleFile)
	f.Fuzz(func(t *testing.T, text string) {
		lines, _ := ParseRequirements([]byte(text))
		for _, line := range lines {
			// These names go on to pip's command line.
			if line.Include == "" && CheckRequirement(line.String()) != nil {
				t.Fatalf("%+v has no name", line)
			}
			line.Specifier.Allows("1.0")
			linux.Meets(line.Marker)
		}
	})
}
