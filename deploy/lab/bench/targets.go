package main

import "fmt"

// A target is a promise about the provider's median in one step of a case.
type target struct {
	step step
	text string
	// judge returns the figure to hold against the text.
	judge func(ours float64, others *yardsticks) (figure string, met bool)
}

// yardsticks looks up the medians that a target needs, and notes one that was not measured.
type yardsticks struct {
	results  samples
	caseName string
	step     step
	lacking  string
}

func (y *yardsticks) of(s side) float64 { return y.in(y.caseName, s) }

func (y *yardsticks) in(caseName string, s side) float64 {
	values := y.results[series(caseName, y.step, s)]
	if len(values) == 0 {
		y.lacking = s.title() + " in " + caseName
		return 0
	}
	return median(values)
}

func (t target) verdict(caseName string, results samples) string {
	others := &yardsticks{results: results, caseName: caseName, step: t.step}
	figure, met := t.judge(others.of(product), others)
	switch {
	case others.lacking != "":
		return "not judged: needs " + others.lacking
	case met:
		return "met: " + figure
	}
	return "MISSED: " + figure
}

func atMost(st step, factor float64, what string, base func(*yardsticks) float64) target {
	return target{st, fmt.Sprintf("at most %g × %s", factor, what), func(ours float64, others *yardsticks) (string, bool) {
		ratio := ours / base(others)
		return fmt.Sprintf("%.2f ×", ratio), ratio <= factor
	}}
}

func nearSFTP(st step, factor float64) target {
	return atMost(st, factor, bareSFTP.title(), func(y *yardsticks) float64 { return y.of(bareSFTP) })
}

func noSlower(st step) target {
	return atMost(st, 1.1, earlier.title(), func(y *yardsticks) float64 { return y.of(earlier) })
}

// nearFloorAndSFTP applies the factor to the floor alone, which is the stricter reading.
func nearFloorAndSFTP(st step, factor float64) target {
	text := fmt.Sprintf("at most %g × the floor, plus bare SFTP", factor)
	return target{st, text, func(ours float64, others *yardsticks) (string, bool) {
		limit := factor*others.of(floor) + others.of(bareSFTP)
		return st.format(ours) + " of " + st.format(limit), ours <= limit
	}}
}

func scalesFrom(smaller string, st step, factor float64) target {
	return atMost(st, factor, smaller, func(y *yardsticks) float64 { return y.in(smaller, product) })
}

func beatsAnsible(st step, factor float64) target {
	return target{st, fmt.Sprintf("%g × faster than Ansible", factor), func(ours float64, others *yardsticks) (string, bool) {
		ratio := others.of(ansible) / ours
		return fmt.Sprintf("%.1f ×", ratio), ratio >= factor
	}}
}

func planOverFloor(seconds float64) target {
	return target{noChange, fmt.Sprintf("at most %g s over the floor", seconds), func(ours float64, others *yardsticks) (string, bool) {
		over := ours - others.of(floor)
		return noChange.format(over), over <= seconds
	}}
}

func under(st step, limit float64) target {
	return target{st, "under " + st.format(limit), func(ours float64, _ *yardsticks) (string, bool) {
		return st.format(ours), ours < limit
	}}
}

// inRoundTrips leaves out the fraction, which is the work at both ends: another trip would add a whole one.
func inRoundTrips(st step, limit int) target {
	return target{st, fmt.Sprintf("at most %d round trips", limit), func(ours float64, _ *yardsticks) (string, bool) {
		return fmt.Sprint(int(ours)), int(ours) <= limit
	}}
}

// nearScript allows what Terraform takes to find no change, which a script does without.
func nearScript(st step) target {
	return target{st, "at most a plan plus 1.25 × the script", func(ours float64, others *yardsticks) (string, bool) {
		limit := 1.25 * others.of(script)
		others.step = noChange
		limit += others.of(product)
		return st.format(ours) + " of " + st.format(limit), ours <= limit
	}}
}

func fewPrograms(st step) target {
	return target{st.programs(), "at most 2 × the script's, plus 30", func(ours float64, others *yardsticks) (string, bool) {
		limit := 2*others.of(script) + 30
		return fmt.Sprintf("%.0f of %.0f", ours, limit), ours <= limit
	}}
}
