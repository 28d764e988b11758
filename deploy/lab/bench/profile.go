package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// profilingMain names its files after the engine's command and the process.
const profilingMain = `package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime/pprof"
)

func main() {
	var cpu, heap bytes.Buffer
	engine, _ := os.ReadFile(fmt.Sprintf("/proc/%%d/cmdline", os.Getppid()))
	pprof.StartCPUProfile(&cpu)
	unprofiledMain()
	pprof.StopCPUProfile()
	pprof.WriteHeapProfile(&heap)
	name := fmt.Sprintf("%%s/%%s-%%d", %q, bytes.Split(engine, []byte{0})[1], os.Getpid())
	os.WriteFile(name+".cpu", cpu.Bytes(), 0o644)
	os.WriteFile(name+".heap", heap.Bytes(), 0o644)
}
`

// buildProfiling wraps the provider's main by an overlay, so that the product needs no hook for profiles.
func (r *rig) buildProfiling(ctx context.Context) error {
	source := filepath.Join(r.checkout, "cmd", providerProgram)
	original, readErr := os.ReadFile(filepath.Join(source, "main.go"))
	profiles, err := filepath.Abs(r.profiles)
	if err := errors.Join(readErr, err, os.MkdirAll(profiles, 0o755)); err != nil {
		return err
	}
	dir, err := r.folder(map[string]string{
		"main.go":      strings.Replace(string(original), "func main()", "func unprofiledMain()", 1),
		"profiling.go": fmt.Sprintf(profilingMain, profiles),
	})
	if err != nil {
		return err
	}
	replace := map[string]string{}
	for _, name := range []string{"main.go", "profiling.go"} {
		replace[filepath.Join(source, name)] = filepath.Join(dir, name)
	}
	overlay := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": %s}`, literal(replace)), 0o600); err != nil {
		return err
	}
	return r.build(ctx, product, "cmd/"+providerProgram, "-overlay", overlay)
}
