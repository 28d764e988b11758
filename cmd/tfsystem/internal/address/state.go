package address

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/provider"
)

// pullTimeout bounds the wait for a backend, since a listing is of use without addresses too.
const pullTimeout = 5 * time.Second

type fileVersion struct {
	size     int64
	modified int64
}

// read adds what the state has now, and returns how long that stands. A state that cannot be read gives no addresses.
func (b *Book) read() time.Duration {
	file := provider.LocalState(".")
	if file == "" {
		b.add(b.pull())
		return rereadRemote
	}
	// The backup still has what the last apply destroyed.
	for _, name := range []string{file + ".backup", file} {
		info, err := os.Stat(name)
		if err != nil {
			continue
		}
		if version := (fileVersion{info.Size(), info.ModTime().UnixNano()}); version != b.files[name] {
			b.files[name] = version
			text, _ := os.ReadFile(name)
			b.add(text)
		}
	}
	return rereadLocal
}

func pullState(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	found, err := engine.Options{}.Find()
	if err != nil {
		return nil
	}
	state, _ := found.PullState(ctx)
	return state
}

// stateFile is the part of a state that leads from a resource's id to its address. Unlike the output of "show -json", it has the private state.
type stateFile struct {
	Resources []struct {
		Module, Mode, Type, Name string
		Instances                []struct {
			Key     json.RawMessage `json:"index_key"`
			Private []byte
		}
	}
}

func (b *Book) add(text []byte) {
	var state stateFile
	_ = json.Unmarshal(text, &state)
	for _, resource := range state.Resources {
		if resource.Mode != "managed" || !strings.HasPrefix(resource.Type, "system_") {
			continue
		}
		name := strings.TrimPrefix(resource.Module+"."+resource.Type+"."+resource.Name, ".")
		for _, instance := range resource.Instances {
			for _, id := range provider.ResourceIDs(instance.Private) {
				b.byID[id] = name + index(instance.Key)
			}
		}
	}
}

// index is the key of count or for_each, as an address has it.
func index(key json.RawMessage) string {
	if key == nil {
		return ""
	}
	var text string
	if json.Unmarshal(key, &text) == nil {
		key = hclwrite.TokensForValue(cty.StringVal(text)).Bytes()
	}
	return "[" + string(key) + "]"
}
