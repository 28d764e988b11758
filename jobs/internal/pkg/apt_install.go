package pkg

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pkgversion"
)

var (
	aptWouldRemove = regexp.MustCompile(`(?m)^E: Packages need to be removed but remove is disabled`)
	// aptUnmet has a package that is needed, and any comparison that its version must pass.
	aptUnmet     = regexp.MustCompile(`Depends: (\S+)(?: \((<<|<=|=|>=|>>) (\S+)\))?`)
	aptOperators = strings.NewReplacer("<<", "<", ">>", ">")
)

// add also names the versions that a pinned package needs, since apt considers only the candidate of a dependency.
func (a apt) add(ctx context.Context, s *session, targets []target, permit permit) (jobs.Output, error) {
	var needed []target
	for bounds := (versionBounds{}); ; {
		output, err := a.addExactly(ctx, s, targets, needed, permit)
		if err != nil || output.ExitCode == 0 || !slices.ContainsFunc(targets, target.pinned) || !bounds.learn(output.Stdout, namesOf(targets)) {
			return output, err
		}
		offers, err := s.available(ctx, lists.Keys(bounds))
		if err != nil {
			return output, err
		}
		needed = bounds.choose(offers)
	}
}

// addExactly leaves the needed marked as they were, or as dependencies if they are new.
func (apt) addExactly(ctx context.Context, s *session, targets, needed []target, permit permit) (jobs.Output, error) {
	arguments, then := s.installOptions+" install"+words(lists.Map(slices.Concat(targets, needed), target.withVersion)), ""
	if slices.ContainsFunc(targets, target.pinned) {
		arguments = " --allow-downgrades" + arguments
	}
	if len(needed) > 0 {
		wanted, err := s.read(ctx, "apt-mark"+aptExact+" showmanual"+words(namesOf(needed)))
		if err != nil {
			return jobs.Output{}, err
		}
		if dependencies := lists.Without(namesOf(needed), strings.Fields(wanted)); len(dependencies) > 0 {
			then = " && " + onNames(s.markDependency, dependencies)
		}
	}
	output, err := s.transact(ctx, aptChange+" --no-remove"+arguments+then)
	if err != nil || !failedWith(output, aptWouldRemove) {
		return output, err
	}
	plan, err := simulate(ctx, s, "install "+list(namesOf(targets)), arguments)
	if err == nil {
		err = permit(captured(aptRemoves, plan))
	}
	if err != nil {
		return output, err
	}
	return s.transact(ctx, aptChange+arguments+then)
}

// versionBounds has the comparisons that the version of each dependency must pass.
type versionBounds map[string][]string

// learn takes in what apt has said of unmet dependencies other than names, and reports whether any of that is new.
func (b versionBounds) learn(said []byte, names []string) (isNew bool) {
	for _, unmet := range aptUnmet.FindAllStringSubmatch(string(said), -1) {
		name, bound := unmet[1], aptOperators.Replace(unmet[2])+unmet[3]
		if !slices.Contains(names, name) && !slices.Contains(b[name], bound) {
			b[name], isNew = append(b[name], bound), true
		}
	}
	return isNew
}

// choose takes the candidate of each dependency if that will do, and else the newest version that does.
func (b versionBounds) choose(offers map[string]kinds.PkgOffer) (needed []target) {
	for _, name := range lists.Keys(b) {
		constraint := strings.Join(lists.Without(b[name], []string{""}), ",")
		for _, version := range append([]string{offers[name].Candidate}, offers[name].Versions...) {
			if version != "" && kinds.Apt.Versions().Satisfies(version, pkgversion.Constraint(constraint)) {
				needed = append(needed, target{name: name, version: version})
				break
			}
		}
	}
	return needed
}
