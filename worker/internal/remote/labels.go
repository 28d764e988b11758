package remote

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// restorecon is a script that runs it on paths. A host without it has no policy that could be asked.
func restorecon(options string, paths []string) string {
	script := "command -v restorecon >/dev/null || exit 0\n"
	isTree := func(path string) bool { return strings.HasSuffix(path, jobs.AndBeneath) }
	if files := lists.Except(paths, isTree); len(files) > 0 {
		script += `printf '%s\000' ` + shellwords.Join(files...) + " | xargs -0 restorecon -i " + options + " || exit\n"
	}
	// restorecon passes over a path that ends in a dot, and does not follow a link to a directory.
	for _, dir := range lists.Filter(paths, isTree) {
		script += "(cd -P " + shellwords.Quote(dir) + " 2>/dev/null || exit 0; restorecon -i -R " + options + ` "$PWD") || exit` + "\n"
	}
	return script
}

func (h *Host) HasLabels() bool { return h.shell.HasSELinux() }

// labelCheck is one dry run of restorecon, for the paths of some jobs.
type labelCheck struct {
	jobs       int
	mislabeled bool
}

// Mislabeled shares a run with the other jobs that wait, since restorecon is slow to start. Only if that finds something does each need its own.
func (h *Host) Mislabeled(ctx context.Context, paths ...string) (bool, error) {
	if !h.HasLabels() || len(paths) == 0 {
		return false, nil
	}
	check, err := h.labelChecks.Do(ctx, struct{}{}, paths, h.checkLabels)
	if check.jobs > 1 && (check.mislabeled || err != nil) {
		check, err = h.checkLabels(ctx, [][]string{paths})
	}
	return check.mislabeled, err
}

func (h *Host) checkLabels(ctx context.Context, byJob [][]string) (labelCheck, error) {
	check := labelCheck{jobs: len(byJob)}
	output, err := h.shell.Do(ctx, restorecon("-n -v", slices.Concat(byJob...))+`printf '\000'; cat /proc/self/mounts`, shell.Guard{})
	if err != nil {
		return check, err
	}
	report, mounts, _ := bytes.Cut(output.Stdout, []byte{0})
	check.mislabeled = slices.ContainsFunc(parseMislabeled(string(report)), func(path string) bool { return keepsLabels(string(mounts), path) })
	return check, output.ErrOnly().Err("check its SELinux label")
}

// wouldRelabel has the words of policycoreutils from version 2.6 on, and before that.
var wouldRelabel = regexp.MustCompile(`(?ms)^(?:Would relabel (/.*?) from \S+ to \S+|restorecon reset (/.*?) context \S+)$`)

func parseMislabeled(report string) (paths []string) {
	for _, match := range wouldRelabel.FindAllStringSubmatch(report, -1) {
		paths = append(paths, match[1]+match[2])
	}
	return paths
}

var mountEscapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

// keepsLabels reports whether a real path is on a file system with a label for each file. On NFS or FAT all have that of the mount.
func keepsLabels(mounts, path string) (keeps bool) {
	path, longest := mountEscapes.Replace(path)+"/", -1
	for line := range strings.Lines(mounts) {
		fields := strings.Split(line, " ")
		if len(fields) < 4 {
			continue
		}
		if point := strings.TrimSuffix(fields[1], "/"); len(point) >= longest && strings.HasPrefix(path, point+"/") {
			longest, keeps = len(point), slices.Contains(strings.Split(fields[3], ","), "seclabel")
		}
	}
	return keeps
}

// Relabel needs no lock: whatever is at a path by then gets just what the policy wants there.
func (h *Host) Relabel(ctx context.Context, paths ...string) error {
	if !h.HasLabels() || len(paths) == 0 {
		return nil
	}
	output, err := h.shell.Do(ctx, restorecon("", paths), shell.Guard{})
	if err != nil || output.ExitCode == 0 {
		return err
	}
	// It fails on a file system that keeps no labels too.
	if mislabeled, err := h.Mislabeled(ctx, paths...); err != nil || !mislabeled {
		return err
	}
	return output.Err("give it the SELinux label that the policy wants")
}

// WriteFile labels the file once it has its name, which the policy goes by. Until then it has the old file's label, or its directory's.
func (h *Host) WriteFile(ctx context.Context, path string, write jobs.Write) error {
	if err := h.View.WriteFile(ctx, path, write); err != nil {
		return err
	}
	if write.Over.Linked {
		path = write.Over.Path
	}
	return h.Relabel(ctx, path)
}
