package service

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
)

// properties is the output of systemctl show or look.sh. A key may repeat.
type properties map[string][]string

func parseProperties(printed []byte) properties {
	all := properties{}
	for line := range strings.Lines(string(printed)) {
		if key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); value != "" {
			all[key] = append(all[key], value)
		}
	}
	return all
}

func (p properties) get(key string) string { return strings.Join(p[key], " ") }

func (p properties) is(key string, values ...string) bool { return slices.Contains(values, p.get(key)) }

func (p properties) serviceState() kinds.ServiceState {
	state := kinds.ServiceState{
		Unit: p.get("Id"), Exists: !p.is("LoadState", "not-found"), Stale: p.stale(),
		ServiceSettings: kinds.ServiceSettings{State: p.activity(), Enabled: p.enabled(), Masked: p.masked()},
		Static:          p.static(), Oneshot: p.is("Type", "oneshot") && p.is("RemainAfterExit", "no"),
		ActiveState: p.get("ActiveState"), SubState: p.get("SubState"), UnitFileState: p.fileState(),
	}
	for unit := range strings.FieldsSeq(p.get("TriggeredBy")) {
		if path.Ext(unit) == ".socket" && kinds.ServiceName(unit).Check() == nil {
			state.Sockets = append(state.Sockets, kinds.ServiceSocket{Unit: kinds.ServiceName(unit)})
		}
	}
	if state.Offline = p.is("offline", "yes"); state.Offline {
		state.Exists = state.UnitFileState != ""
	}
	state.SysV = p.sysVScript() != ""
	state.Mislinked, state.OldLinks = p.compareLinks()
	state.PID, _ = strconv.ParseInt(p.get("MainPID"), 10, 64) // Only services have one.
	return state
}

// sysVScript is empty for a unit that was not generated from one.
func (p properties) sysVScript() string {
	if source := p.get("SourcePath"); strings.HasPrefix(source, "/etc/init.d/") || strings.HasPrefix(source, "/etc/rc.d/init.d/") {
		return source
	}
	return ""
}

// fileState is empty for a unit with no file, of which most versions of systemctl print a sentence.
func (p properties) fileState() string {
	if state := p.get("state"); state != "not-found" && !strings.Contains(state, " ") {
		return state
	}
	return ""
}

func (p properties) activity() kinds.Activity {
	if p.is("status", "1", "2", "3") { // With these a SysV script says that its daemon is dead or stopped.
		return kinds.ServiceStopped
	}
	switch p.get("ActiveState") {
	case "active", "reloading", "refreshing":
		return kinds.ServiceRunning
	case "inactive", "failed":
		return kinds.ServiceStopped
	}
	return kinds.ServiceChanging
}

func (p properties) static() bool { return p.is("state", "static", "generated", "transient") }

func (p properties) enabled() kinds.Switch {
	switch state := p.fileState(); {
	case state == "enabled":
		return kinds.SwitchOn
	case state == "enabled-runtime":
		return kinds.SwitchRuntime
	case state == "indirect" && slices.Contains(p["also"], "enabled") && !slices.Contains(p["also"], "disabled"):
		return kinds.SwitchOn
	case state == "indirect" && slices.Contains(p["also"], "enabled"):
		return kinds.SwitchRuntime // Partly enabled, which satisfies neither wish.
	case p.static() && p.get("WantedBy")+p.get("RequiredBy") != "":
		return kinds.SwitchOn
	case p.static() && p.get("TriggeredBy") != "":
		return ""
	case (state == "" || p.masked().IsOn()) && p.hasOwnLinks():
		return kinds.SwitchOn // It will be when the file is back.
	}
	return kinds.SwitchOff
}

func (p properties) masked() kinds.Switch {
	switch p.get("state") {
	case "masked":
		return kinds.SwitchOn
	case "masked-runtime":
		return kinds.SwitchRuntime
	}
	return kinds.SwitchOff
}

// stale goes beyond NeedDaemonReload, which overlooks a new folder of
// drop-ins, and a new file or mask that overrides the vendor's.
func (p properties) stale() bool {
	switch {
	case p.is("NeedDaemonReload", "yes"):
		return true
	case p.is("LoadState", "not-found"):
		return len(p["file"]) > 0
	case !p.is("LoadState", "loaded"):
		return false
	case p.masked().IsOn():
		return true
	}
	fragment := p.get("FragmentPath")
	if slices.ContainsFunc(p["file"], func(file string) bool { return overrides(file, fragment) }) {
		return true
	}
	// systemctl quotes paths with unusual characters, and separates them with spaces, which a path may hold too.
	loaded := strings.NewReplacer(`\`, "", `"`, "").Replace(p.get("DropInPaths")) + " "
	return slices.ContainsFunc(p["dropin"], func(dropIn string) bool {
		name := path.Base(dropIn)
		if slices.Contains(p["blank"], name) || strings.ContainsAny(name, "\\\"\t") {
			return false
		}
		before, _, isLoaded := strings.Cut(loaded, "/"+name+" ")
		return !isLoaded || overrides(dropIn, before[strings.LastIndex(before, " ")+1:]+"/"+name)
	})
}

var (
	// shownPath is in quotes if it has unusual characters.
	shownPath = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)
	escaped   = regexp.MustCompile(`\\(.)`)
)

// definingFiles are those that the unit was read from.
func (p properties) definingFiles() []string {
	files := slices.Concat(p["FragmentPath"], p["SourcePath"])
	for _, shown := range shownPath.FindAllString(p.get("DropInPaths"), -1) {
		files = append(files, escaped.ReplaceAllString(strings.Trim(shown, `"`), "$1"))
	}
	return files
}

// loadedFiles leaves out the ones that systemd writes itself.
func (p properties) loadedFiles() []string {
	return slices.DeleteFunc(p.definingFiles(), func(file string) bool {
		return isGenerated(file) || strings.HasPrefix(file, "/run/systemd/transient/") || file == "/dev/null"
	})
}

func isGenerated(file string) bool {
	return strings.HasPrefix(file, "/run/") && strings.Contains(file, "/systemd/generator")
}

// overrides reports whether file is the administrator's version of a vendor's file.
func overrides(file, loaded string) bool {
	isVendors := func(file string) bool { return strings.HasPrefix(file, "/usr/") || strings.HasPrefix(file, "/lib/") }
	return path.Base(file) == path.Base(loaded) && !isVendors(file) && isVendors(loaded)
}
