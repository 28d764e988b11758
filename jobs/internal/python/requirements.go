package python

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pypkg"
)

// maxRequirementsFiles also ends files that include each other.
const maxRequirementsFiles = 64

const readScript = `file=%s
[ -f "$file" ] || { echo 'no such file' >&2; exit 1; }
cat "$file"`

// platformScript asks the Python that the packages are for, or that the virtualenv will be made from.
const platformScript = `python=python3; [ -z "$venv" ] || [ ! -x "$venv/bin/python" ] || python=$venv/bin/python
[ "$python" != python3 ] || ` + needPython + `"$python" -ISc 'import json, os, platform as p, sys
print(json.dumps(dict(os_name=os.name, sys_platform=sys.platform, platform_machine=p.machine(), platform_release=p.release(),
	platform_system=p.system(), platform_version=p.version(), platform_python_implementation=p.python_implementation(),
	python_version="%d.%d" % sys.version_info[:2], python_full_version=p.python_version(), extra="",
	implementation_name=sys.implementation.name, implementation_version="%d.%d.%d" % sys.implementation.version[:3])))'`

// requirementsReader gathers what a requirements file, and those that it includes, want of one environment.
type requirementsReader struct {
	*environment
	files    int
	platform pypkg.Platform
	wants    []kinds.PythonWant
}

// readRequirements returns as unread what the same apply may mend, by bringing a file or Python itself.
func (e *environment) readRequirements(ctx context.Context) (wants []kinds.PythonWant, unread, err error) {
	r := &requirementsReader{environment: e}
	err = r.read(ctx, string(e.spec.Requirements), false)
	if slices.ContainsFunc([]schemas.Code{schemas.CodeNotFound, schemas.CodeInvalid, schemas.CodeUnsupported, schemas.CodePermission},
		func(code schemas.Code) bool { return schemas.HasCode(err, code) }) {
		return nil, err, nil
	}
	return r.wants, nil, err
}

func (r *requirementsReader) read(ctx context.Context, file string, constrains bool) error {
	if r.files++; r.files > maxRequirementsFiles {
		return schemas.Failf(schemas.CodeInvalid, "%s includes more than %d files, or itself; take out a line with -r or -c", r.spec.Requirements, maxRequirementsFiles)
	}
	output, err := r.query(ctx, jobs.Script(readScript, file))
	missing := jobs.Because("^no such file", schemas.CodeNotFound, "the host has no file "+file+"; put it there first, such as with system_file")
	if err = cmp.Or(err, output.ErrOnly().Err("read "+file, missing)); err != nil {
		return err
	}
	lines, err := pypkg.ParseRequirements(output.Stdout)
	if err != nil {
		return schemas.Failf(schemas.CodeInvalid, "%s: %v", file, err)
	}
	for _, line := range lines {
		switch {
		case path.IsAbs(line.Include):
			err = r.read(ctx, line.Include, line.Constrains)
		case line.Include != "":
			err = r.read(ctx, path.Dir(file)+"/"+line.Include, line.Constrains)
		default:
			err = r.want(ctx, file, line, constrains)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *requirementsReader) want(ctx context.Context, file string, line pypkg.Line, constrains bool) error {
	if line.Marker != "" {
		if err := r.learnPlatform(ctx); err != nil {
			return err
		}
		meets, valid := r.platform.Meets(line.Marker)
		if !valid {
			return schemas.Failf(schemas.CodeInvalid, "%s: line %d has a marker, after its semicolon, that PEP 508 does not allow", file, line.Number)
		} else if !meets {
			return nil
		}
	}
	r.wants = append(r.wants, kinds.PythonWant{Package: line.String(), Specifier: line.Specifier, Constraint: constrains})
	return nil
}

func (r *requirementsReader) learnPlatform(ctx context.Context) error {
	if r.platform != nil {
		return nil
	}
	output, err := r.query(ctx, jobs.Script(preamble, r.spec.Root())+platformScript)
	if err = cmp.Or(err, output.Err("ask Python for its platform", causes...)); err != nil {
		return err
	}
	if err := json.Unmarshal(output.Stdout, &r.platform); err != nil {
		return schemas.Failf(schemas.CodeHost, "cannot understand what Python says of its platform: %v", err).WithDetail(output.Tail())
	}
	return nil
}
