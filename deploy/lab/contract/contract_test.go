package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestSchemasAreCurrent(t *testing.T) {
	t.Chdir("../../..")
	want, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	stored := os.DirFS(outputDir)
	for name, content := range want {
		if got, _ := fs.ReadFile(stored, name); !bytes.Equal(got, content) {
			t.Errorf("%s/%s is out of date; run go generate ./schemas", outputDir, name)
		}
	}
	err = fs.WalkDir(stored, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && want[name] == nil {
			t.Errorf("%s/%s describes nothing; run go generate ./schemas", outputDir, name)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestSchemasJudge(t *testing.T) {
	t.Chdir("../../..")
	compiler := jsonschema.NewCompiler()
	judge := func(schema, text string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return compiler.MustCompile(filepath.Join(outputDir, schema)).Validate(value)
	}
	const job = `{"version":1,"id":"a","target":{"host":"web"},"kind":"file","action":"converge","timeout":"1m30s","spec":{"path":"/x","mode":"644"}}`
	if err := judge("job.json", job); err != nil {
		t.Error(err)
	}
	for good, bad := range map[string]string{
		`"id":"a",`: ``, `converge`: `create`, `1m30s`: `soon`, `"644"`: `644`, `644`: `rw-`, `"path":"/x",`: ``, `mode`: `mood`, `"file"`: `"cmd"`,
	} {
		if judge("job.json", strings.Replace(job, good, bad, 1)) == nil {
			t.Errorf("a job with %q for %q passes", bad, good)
		}
	}
	const event = `{"version":1,"type":"outcome","time":"2026-03-02T09:14:07Z","job":"a","host":"web","later":1,"outcome":{"status":"failed"}}`
	if err := judge("event.json", event); err != nil || judge("event.json", strings.Replace(event, "failed", "fine", 1)) == nil {
		t.Errorf("the statuses are not told apart (%v)", err)
	}
}
