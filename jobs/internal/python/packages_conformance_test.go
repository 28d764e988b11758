package python_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestPackagesConforms(t *testing.T) {
	// These use uv, since it takes seconds to put pip into a virtualenv. TestPythonPackages has both.
	const installOld = "uv pip install -q --no-cache --offline --no-index --python /opt/found '" + pythonLinks + "'/foo_bar-1*"
	prepare := func(r rig.Rig) {
		installUV(r)
		putWheels(r)
	}
	jobstest.Run(t, "python_pkg", []jobstest.Case{{
		Name: "new, with its virtualenv", Needs: jobstest.Python,
		Prepare: prepare,
		Spec:    kinds.PythonPackages{Names: []string{"app"}, Manager: kinds.UV, Virtualenv: "/opt/new/venv", FindLinks: []string{pythonLinks}},
		Drift:   []schemas.Drift{"app missing"},
		Probe:   "/opt/new/venv/bin/python -Bc 'import app, base; print(1)'", Want: "1",
		Damage: []jobstest.Damage{{Script: "rm -r /opt/new/venv/lib/*/site-packages/base*", Drift: []schemas.Drift{"base missing"}}},
	}, {
		Name: "requirements, as a user", Needs: jobstest.Python,
		Prepare: prepare,
		Given:   "echo 'foo-bar<2' >/srv/requirements.txt",
		Spec: kinds.PythonPackages{
			Requirements: "/srv/requirements.txt", User: "nobody", Manager: kinds.UV, Virtualenv: "/opt/own/venv", FindLinks: []string{pythonLinks},
		},
		Drift: []schemas.Drift{"foo-bar missing"},
		Probe: "/opt/own/venv/bin/python -Bm foo_bar && stat -c %U /opt/own/venv", Want: "1 nobody",
		Damage: []jobstest.Damage{{Script: "rm -r /opt/own/venv/lib/*/site-packages/foo_bar*", Drift: []schemas.Drift{"foo-bar missing"}}},
	}, {
		Name: "found", Needs: jobstest.Python,
		Prepare: prepare,
		Given:   "python3 -m venv --without-pip /opt/found; " + installOld,
		Spec:    kinds.PythonPackages{Names: []string{"foo-bar"}, Version: "2", Manager: kinds.UV, Virtualenv: "/opt/found", FindLinks: []string{pythonLinks}},
		Drift:   []schemas.Drift{"foo-bar version"},
		Probe:   "/opt/found/bin/python -Bm foo_bar", Want: "2",
		Damage: []jobstest.Damage{{Script: installOld, Drift: []schemas.Drift{"foo-bar version"}}},
		Leaves: []string{"/opt/found"}, Undone: "2",
	}})
}
