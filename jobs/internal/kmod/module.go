package kmod

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

//go:embed look.sh
var lookScript string

// module is all that a host holds about one.
type module struct {
	name string
	// lacks is "none" or "busybox" on a host that does not have kmod's modprobe.
	lacks   string
	foreign bool
	// exists says that the kernel has it, as a file or built in. If the name is an alias, aliasOf is what that stands for.
	exists, builtIn bool
	aliasOf         string
	// refused says that modprobe does not load it, and blacklisted that a boot does not.
	refused, blacklisted bool
	// listedIn are the files that have a boot load it, which gives it bootOptions.
	listedIn    []string
	bootOptions map[string]string

	loaded     bool
	parameters map[string]string
	inUse      string

	// The files are ours. The one that blocks is read first, and the one with options last, since that is where each wins.
	loadFile, blockFile, optionsFile jobs.Config
}

func clean(name string) string { return kinds.ModuleName(name).Clean() }

func look(ctx context.Context, host jobs.Host, spec kinds.KernelModule) (module, error) {
	options := strings.Join(lists.Map(lists.Keys(spec.Options), clean), " ")
	printed, err := jobs.Must(ctx, host.Query, "look at the module",
		jobs.Script("name=%s state=%s options=%s\n", spec.Key(), string(spec.State), options)+lookScript+":")
	if err != nil {
		return module{}, err
	}
	m := parseModule(spec.Key(), printed)
	if m.foreign {
		return m, schemas.Failf(schemas.CodeUnsupported, "kernel modules can be managed only on Linux")
	}
	for name, file := range map[string]*jobs.Config{
		"/etc/modules-load.d/tfsystem-": &m.loadFile, "/etc/modprobe.d/00-tfsystem-": &m.blockFile, "/etc/modprobe.d/zz-tfsystem-": &m.optionsFile,
	} {
		if *file, err = jobs.ReadConfig(ctx, host, name+m.name+".conf"); err != nil {
			return m, err
		}
	}
	if m.lacks == "none" { // Only a later modprobe could load it.
		m.refused = m.blockFile.Text() == blockText(m.name)
	}
	return m, nil
}

var (
	// refusal is an install command that loads nothing.
	refusal    = regexp.MustCompile(`^install (/usr)?(/bin/)?(false|true)\b`)
	optionWord = regexp.MustCompile(`([\w-]+)=(?:"([^"]*)"|(\S*))`)
)

func parseModule(name, printed string) module {
	m := module{name: name, bootOptions: map[string]string{}, parameters: map[string]string{}}
	inserted := false
	for line := range strings.SplitSeq(printed, "\n") {
		fact, rest, _ := strings.Cut(line, " ")
		first, others, _ := strings.Cut(rest, " ")
		switch fact {
		case "foreign":
			m.foreign = true
		case "modprobe":
			m.lacks = rest
		case "plain":
			if loads, _ := parseStep(rest); loads == name {
				m.exists, m.builtIn = true, first == "builtin"
			} else if loads != "" {
				m.aliasOf = loads
			}
		case "asked":
			loads, options := parseStep(rest)
			m.refused, inserted = m.refused || refusal.MatchString(rest), inserted || loads == name
			if loads == name || first == "install" {
				maps.Copy(m.bootOptions, options)
			}
		case "blacklisted":
			m.blacklisted = true
		case "listed":
			if clean(strings.Trim(first, "\uFEFF\r")) == name {
				m.listedIn = append(m.listedIn, others)
			}
		case "parameter":
			m.parameters[first] = others
		case "loaded":
			m.loaded = true
		case "use":
			m.inUse = cmp.Or(m.inUse, rest)
		}
	}
	if m.exists {
		m.aliasOf = ""
	}
	// A refusal beside its own step is that of a module which it needs.
	m.refused = m.refused && !inserted && !m.builtIn
	return m
}

// parseStep reads a line of modprobe --show-depends.
func parseStep(step string) (loads string, options map[string]string) {
	verb, rest, _ := strings.Cut(step, " ")
	file, rest, _ := strings.Cut(rest, " ")
	if verb == "insmod" || verb == "builtin" {
		loads, _, _ = strings.Cut(path.Base(file), ".")
	}
	options = map[string]string{}
	for _, match := range optionWord.FindAllStringSubmatch(rest, -1) {
		options[clean(match[1])] = match[2] + match[3]
	}
	return clean(loads), options
}

// differing names the wanted options that have another value, or none unless that is allowed.
func differing(wanted kinds.ModuleOptions, found map[string]string, allowsUnknown bool) []string {
	return lists.Filter(lists.Keys(wanted), func(name string) bool {
		value, known := found[clean(name)]
		return !known && !allowsUnknown || known && !isSameValue(wanted.Value(name), value)
	})
}

// isSameValue allows for how the kernel prints a flag or a number, and for the rest of an array.
func isSameValue(wanted, found string) bool {
	plain := func(text string) string {
		text = cmp.Or(map[string]string{"y": "1", "on": "1", "n": "0", "off": "0"}[strings.ToLower(text)], text)
		if number, err := strconv.ParseInt(text, 0, 64); err == nil {
			return strconv.FormatInt(number, 10)
		}
		return text
	}
	all, asked := lists.Map(strings.Split(found, ","), plain), lists.Map(strings.Split(wanted, ","), plain)
	return slices.Equal(asked, all[:min(len(all), len(asked))])
}

// blockText has an empty softdep, since modprobe ignores the install command of a module that has a real one.
func blockText(name string) string {
	return "blacklist " + name + "\ninstall " + name + " /bin/false\nsoftdep " + name + " pre: post:\n"
}

func optionsText(name string, options kinds.ModuleOptions) string {
	if len(options) == 0 {
		return ""
	}
	return "options " + name + " " + strings.Join(options.Words(), " ") + "\n"
}

// stale names the options in our file that are no longer wanted.
func (m module) stale(wanted kinds.ModuleOptions) []string {
	_, kept := parseStep(m.optionsFile.Text())
	return lists.Without(lists.Keys(kept), lists.Map(lists.Keys(wanted), clean))
}
