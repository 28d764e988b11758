package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nkeys"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/schemas"
)

var (
	compiling sync.Mutex
	// compiler remembers what it has compiled.
	compiler = jsonschema.NewCompiler()
)

func checkSchema(t *testing.T, name string, message []byte) {
	t.Helper()
	compiling.Lock()
	schema, err := compiler.Compile(filepath.Join("../../schemas/json", name))
	compiling.Unlock()
	must(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(message))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		t.Errorf("%v\nin %s", err, message)
	}
}

// checkMessages checks the whole lines of the CLI's output that are jobs or events.
func checkMessages(t *testing.T, output string) {
	t.Helper()
	for line := range strings.Lines(output) {
		switch {
		case !strings.HasPrefix(line, "{") || !strings.HasSuffix(line, "\n"):
		case strings.Contains(line, `"target":`):
			checkSchema(t, "job.json", []byte(line))
		default:
			checkSchema(t, "event.json", []byte(line))
		}
	}
}

// checkKeptSpecs opens the spec of each claim, as the docs say that the key can.
func checkKeptSpecs(t *testing.T, log *history.Log, keyFile string) {
	t.Helper()
	seed, err := os.ReadFile(keyFile)
	must(t, err)
	key, err := nkeys.FromCurveSeed(bytes.TrimSpace(seed))
	must(t, err)
	kinds := map[string]bool{}
	must(t, log.Read(t.Context(), history.Filter{Types: []schemas.EventType{schemas.Claimed}}, func(event *schemas.Event) error {
		spec, err := key.Open(event.Claim.SealedSpec.Data, event.Claim.SealedSpec.Sender)
		checkSchema(t, "spec/"+event.Kind+".json", spec)
		kinds[event.Kind] = true
		return err
	}))
	if len(kinds) < 5 {
		t.Errorf("only %v were claimed", kinds)
	}
}
