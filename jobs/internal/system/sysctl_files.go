package system

import (
	"path"
	"strings"

	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// disabledMark starts a line that would have overridden ours.
const disabledMark = "# overridden by tfsystem: "

// ufwSysctl is applied when the firewall starts, after all others.
const ufwSysctl = "/etc/ufw/sysctl.conf"

type sysctlFile struct{ name, text string }

// comesLast reports whether the file follows those of the folders, whatever their names.
func (f sysctlFile) comesLast() bool { return f.name == kinds.SysctlConf || f.name == ufwSysctl }

// inBootOrder takes names and texts in turn. Of the files with one base name, the first hides the rest.
func inBootOrder(listing []string) (files []sysctlFile) {
	var last []sysctlFile
	byBase := map[string]sysctlFile{}
	for ; len(listing) >= 2; listing = listing[2:] {
		file := sysctlFile{listing[0], listing[1]}
		if file.comesLast() {
			last = append(last, file)
		} else if _, hidden := byBase[path.Base(file.name)]; !hidden {
			byBase[path.Base(file.name)] = file
		}
	}
	for _, base := range lists.Keys(byBase) {
		files = append(files, byBase[base])
	}
	return append(files, last...)
}

// assignment uses slashes if a part of the name has a dot: that is the one spelling which BusyBox reads too.
func assignment(spec kinds.Sysctl, value string) string {
	name := spec.Key()
	if strings.Contains(name, "/") {
		name = spec.Name.Path()
	}
	return strings.TrimSpace(name+" = "+value) + "\n"
}

// valueIn reads one line. A minus before the name only silences errors.
func valueIn(line string, spec kinds.Sysctl) (value string, sets bool) {
	name, value, sets := strings.Cut(line, "=")
	name = strings.TrimLeft(strings.TrimSpace(name), "-/")
	return kinds.SysctlValue(value).Clean(), sets && kinds.SysctlName(name).Path() == spec.Name.Path()
}

func lastValue(text string, spec kinds.Sysctl) (value string, sets bool) {
	for line := range strings.Lines(text) {
		if here, is := valueIn(line, spec); is {
			value, sets = here, true
		}
	}
	return value, sets
}

// disable makes comments of the lines that set spec.
func disable(text string, spec kinds.Sysctl) string {
	return texts.EditLines(text, func(line string) string {
		if _, sets := valueIn(line, spec); sets {
			return disabledMark + line
		}
		return line
	})
}

// enable takes back disable.
func enable(text string, spec kinds.Sysctl) string {
	return texts.EditLines(text, func(line string) string {
		bare := strings.TrimPrefix(line, disabledMark)
		if _, sets := valueIn(bare, spec); sets {
			return bare
		}
		return line
	})
}
