package kinds_test

import (
	"errors"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pypkg"
)

func TestPythonVersionEquality(t *testing.T) {
	// Each row is one version.
	rows := [][]string{
		{"1", "1.0", "1.0.0", "v01.00", "0!1"},
		{"10", "10.0"},
		{"1.10"},
		{"1.0.1"},
		{"0", "0.0"},
		{"1!1"},
		{"1a0", "1.0-ALPHA"},
		{"1b2", "1.0.beta.02"},
		{"1rc1", "1c1", "1.0pre1", "1_preview_1"},
		{"1.post1", "1.0-1", "1r1", "1.rev1"},
		{"1.post0", "1post"},
		{"1.dev0", "1.0dev"},
		{"1+cpu.1", "1.0+CPU-01"},
	}
	for i, row := range rows {
		for _, version := range row {
			if err := pypkg.Specifier(version).Check(); err != nil {
				t.Error(err)
			}
			for j, other := range rows {
				if equal := pypkg.Specifier(version).Clean() == pypkg.Specifier(other[0]).Clean(); equal != (i == j) {
					t.Errorf("%s == %s is %v", version, other[0], equal)
				}
			}
		}
	}
	if !pypkg.Specifier("1").Allows("1.0+cpu") || pypkg.Specifier("1+cpu").Allows("1.0") {
		t.Error("a local label counts only if it is asked for")
	}
}

func TestPythonPackagesRefused(t *testing.T) {
	one := []string{"a"}
	for _, c := range []struct {
		field string
		spec  kinds.PythonPackages
	}{
		{"names", kinds.PythonPackages{Names: []string{"--user"}}},
		{"names", kinds.PythonPackages{Names: []string{"a==1"}}},
		{"names", kinds.PythonPackages{Names: []string{"a[]"}}},
		{"names", kinds.PythonPackages{Names: []string{"a\n"}}},
		{"names", kinds.PythonPackages{Names: []string{"git+https://u:hunter2@h/a"}}},
		{"names", kinds.PythonPackages{Names: []string{"A_b", "a.b[c]"}}},
		{"version", kinds.PythonPackages{Names: one, Version: "=>1"}},
		{"version", kinds.PythonPackages{Names: []string{"a", "b"}, Version: "1"}},
		{"manager", kinds.PythonPackages{Names: one, Manager: "conda"}},
		{"virtualenv", kinds.PythonPackages{Names: one, Virtualenv: "venv"}},
		{"virtualenv", kinds.PythonPackages{Names: one, Virtualenv: "//"}},
		{"index_url", kinds.PythonPackages{Names: one, IndexURL: "u:hunter2@h/simple"}},
		{"index_url", kinds.PythonPackages{Names: one, IndexURL: "https://u:1#hunter2@h/simple"}},
		{"find_links", kinds.PythonPackages{Names: one, FindLinks: []string{"https://u:hunter2@h/"}}},
		{"dismantle", kinds.PythonPackages{Ensure: schemas.Absent, Dismantle: true}},
	} {
		fault, ok := errors.AsType[*schemas.FieldError](field.Validate(c.spec))
		if !ok || fault.Field != c.field || strings.Contains(fault.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want a fault of %s that quotes no password", c.spec, fault, c.field)
		}
	}
}
