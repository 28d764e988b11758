package main

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
)

func TestVerdicts(t *testing.T) {
	results := samples{
		series("big", noChange, product):   {9, 2, 3},
		series("big", noChange, bareSFTP):  {1, 2},
		series("big", noChange, floor):     {1},
		series("big", noChange, ansible):   {30},
		series("small", noChange, product): {0.4},
		series("big", peakMemory, product): {2048},
		series("big", readFile, product):   {2.2},
	}
	for want, judged := range map[string]target{
		"met: 2.00 ×":              nearSFTP(noChange, 2),
		"MISSED: 2.00 ×":           nearSFTP(noChange, 1.9),
		"met: 10.0 ×":              beatsAnsible(noChange, 10),
		"MISSED: 10.0 ×":           beatsAnsible(noChange, 15),
		"MISSED: 3.00 s of 2.75 s": nearFloorAndSFTP(noChange, 1.25),
		"MISSED: 7.50 ×":           scalesFrom("small", noChange, 6),
		"MISSED: 2.00 s":           planOverFloor(0.25),
		"MISSED: 2048 MiB":         under(peakMemory, 2048),
		"met: 2":                   inRoundTrips(readFile, 2),
		"MISSED: 2":                inRoundTrips(readFile, 1),

		"not judged: needs this provider in absent": scalesFrom("absent", noChange, 6),
	} {
		if got := judged.verdict("big", results); got != want {
			t.Errorf("%s: got %q, want %q", judged.text, got, want)
		}
	}
}

// The simulated hosts and the floor imitate the product, and would fall behind it unnoticed.
func TestSmallCasesRunThrough(t *testing.T) {
	host := labtest.Host(t, lab.Options{})
	_, err := exec.LookPath("terraform")
	labtest.Require(t, err == nil, "needs terraform")

	work := files{hosts: 2, each: 2, sides: []side{bareSFTP, product, floor}}
	if work.check(fleet{host}) == nil {
		t.Error("a host without the files passed the check")
	}
	// Only a state of many instances shows a floor that leaves out a part of each.
	instances := files{hosts: 1, each: 40, forEach: true, sides: []side{product, floor}}
	small := []benchCase{
		{"real", "Real <hosts>", work.measure, []target{nearSFTP(firstApply, 2), planOverFloor(1)}},
		{"instances", "Instances", instances.measure, nil},
		{"simulated", "Simulated", simulated{hosts: 3, each: 2}.measure, []target{under(peakMemory, 2048)}},
		{"tools", "Tools", tools{files: 2}.measure, nil},
		{"link", "Link", slowLink{roundTrip: time.Millisecond}.measure, []target{inRoundTrips(replaceFile, 4)}},
	}
	dir := t.TempDir()
	o := options{runs: 1, without: []side{ansible}, engine: "terraform", samples: filepath.Join(dir, "samples"), plot: filepath.Join(dir, "plot")}
	var measured, reloaded strings.Builder
	if err := run(t.Context(), &measured, o, small); err != nil || strings.Contains(measured.String(), "not judged") {
		t.Fatalf("%v\n%s", err, &measured)
	}
	o.runs = 0
	if err := run(t.Context(), &reloaded, o, small); err != nil || reloaded.String() != measured.String() {
		t.Errorf("%v: the saved samples give\n%s\nin place of\n%s", err, &reloaded, &measured)
	}
	var drawing struct {
		Rects []struct{} `xml:"rect"`
	}
	text, err := os.ReadFile(o.plot)
	if err != nil || xml.Unmarshal(text, &drawing) != nil || len(drawing.Rects) != 1+2*(len(work.sides)+len(instances.sides)) {
		t.Errorf("%v: want a background, and a bar for each side and step:\n%s", err, text)
	}
}

func TestAKindRunsThroughItsLife(t *testing.T) {
	labtest.Host(t, lab.Options{})
	_, err := exec.LookPath("terraform")
	labtest.Require(t, err == nil, "needs terraform")
	chosen, err := choose([]string{"line"})
	var measured strings.Builder
	if err == nil {
		err = run(t.Context(), &measured, options{runs: 1, without: []side{ansible, shared}, engine: "terraform"}, chosen)
	}
	if err != nil || strings.Count(measured.String(), "not judged") != strings.Count(measured.String(), "than Ansible") {
		t.Fatalf("%v\n%s", err, &measured)
	}
}
