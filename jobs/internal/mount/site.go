package mount

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

// mounted is a line of the kernel's table of mounts, or of swap areas.
type mounted struct {
	entry
	// number is that of the device, as MAJOR:MINOR, and root is the directory of the file system that shows.
	number, root string
	settings     settings
}

func parseMounts(mountinfo, swaps string) (all []mounted) {
	for line := range strings.Lines(mountinfo) {
		head, tail, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		own, shared := fields(head), lists.Map(strings.Split(tail, " "), texts.UnescapeMount) // The source may be empty.
		if len(own) >= 6 && len(shared) >= 3 {
			e := entry{device: shared[1], point: own[4], fsType: shared[0], options: splitOptions(shared[2])}
			all = append(all, mounted{e, own[2], own[3], inEffect(e.fsType, splitOptions(own[5]), e.options)})
		}
	}
	for line := range strings.Lines(swaps) {
		if words := fields(line); len(words) == 5 && path.IsAbs(words[0]) {
			all = append(all, mounted{entry: entry{device: words[0], point: words[0], fsType: swap, options: []string{"pri=" + words[4]}}, root: "/"})
		}
	}
	return all
}

// site is all that a host holds about one path.
type site struct {
	spec kinds.Mount
	// real is the path without links, and home is that of the account that logged in.
	real, home string
	fstab      jobs.Config
	// swapNames are the devices of fstab's swap entries that lead to the path.
	swapNames []string
	// lines are fstab's for the path, and listed is the first of them.
	lines  string
	listed *entry
	// live is what shows at the path, and beneath are the mount points inside it.
	live     *mounted
	beneath  []string
	onDemand bool

	// wanted is nil if there is neither an entry to have, nor one to go by.
	wanted *entry
	// The rest is what only the host can tell of these.
	sameDevice, holdsFiles bool
	missingFrom            string
}

const tablesScript = `[ -r /proc/self/mountinfo ] || { echo 'no mountinfo' >&2; exit 1; }
user=${SUDO_USER:-$DOAS_USER}
case $user in '' | *[!A-Za-z0-9._-]*) home=$HOME ;; *) eval "home=~$user" ;; esac
! cd -P "$home" 2>/dev/null || printf %s "$PWD"
printf '\000'; cat /proc/self/mountinfo; printf '\000'; cat /proc/swaps 2>/dev/null || :`

// resolveScript sets $device to the file that a device's name stands for.
const resolveScript = `resolve() { case $1 in /*) device=$1 ;; *=*) device=$(findfs "$1" 2>/dev/null) ;; *) device= ;; esac; }
`

func look(ctx context.Context, host jobs.Host, spec kinds.Mount) (s site, err error) {
	output, err := host.Query(ctx, tablesScript)
	if err == nil {
		err = output.ErrOnly().Err("read the table of mounts", jobs.Because("^no mountinfo", schemas.CodeUnsupported, "mounts can be managed only on Linux"))
	}
	if err != nil {
		return s, err
	}
	tables := append(strings.Split(string(output.Stdout), "\x00"), "", "")
	s = site{spec: spec, home: tables[0]}
	if s.real, err = host.Resolve(ctx, spec.Key()); err != nil {
		return s, err
	}
	s.setLive(parseMounts(tables[1], tables[2]))
	if s.fstab, err = jobs.ReadConfig(ctx, host, kinds.Fstab); err != nil {
		return s, err
	}
	if err := s.findSwapNames(ctx, host); err != nil {
		return s, err
	}
	s.lines = linesOf(s.fstab.Text(), s.owns)
	if entries := entriesIn(s.lines); len(entries) > 0 {
		s.listed = &entries[0]
	}
	s.wanted = s.wantedEntry()
	return s, s.inspect(ctx, host)
}

func (s *site) setLive(all []mounted) {
	for _, m := range all {
		switch {
		case m.point == s.real && m.fsType == "autofs":
			s.onDemand = true
		case m.point == s.real:
			s.live = &m
		case isBeneath(m.point, s.real):
			s.beneath = append(s.beneath, m.point)
		}
	}
}

func (s *site) findSwapNames(ctx context.Context, host jobs.Host) error {
	var names []string
	for _, e := range entriesIn(s.fstab.Text()) {
		if e.fsType == swap {
			names = append(names, e.device)
		}
	}
	if len(names) == 0 || s.spec.Type != "" && s.spec.Type != swap {
		return nil
	}
	printed, err := jobs.Must(ctx, host.Query, "find the swap areas", resolveScript+"for name in "+shellwords.Join(names...)+
		jobs.Script(`; do resolve "$name"; [ ! "$device" -ef %s ] || printf '%%s\000' "$name"; done`, s.real))
	s.swapNames = texts.NulEnded(printed)
	return err
}

// owns reports whether an entry is about the path.
func (s site) owns(e entry) bool {
	at := e.point
	if e.fsType == swap {
		at = e.device
	}
	at = path.Clean(at)
	return at == s.spec.Key() || at == s.real || e.fsType == swap && slices.Contains(s.swapNames, e.device)
}

func (s site) wantsMounted() bool {
	return s.spec.Ensure != schemas.Absent && (s.spec.Mounted == nil || *s.spec.Mounted)
}

// untried are the options of an entry that is not to be mounted.
var untried = []string{"noauto", "nofail"}

// wantedEntry fills in what the spec leaves unset.
func (s site) wantedEntry() *entry {
	if s.spec.Restore != nil {
		if entries := entriesIn(string(*s.spec.Restore)); len(entries) > 0 {
			return &entries[0]
		}
		return s.listed
	}
	e := entry{point: s.spec.Key(), options: []string{"defaults"}}
	if s.listed != nil {
		e = *s.listed
	} else if s.live != nil && s.live.root == "/" { // The kernel does not say where another directory was bound from.
		e.device, e.fsType = s.live.device, s.live.fsType
	}
	if s.spec.Options != nil {
		e.options = s.spec.Options
	} else if s.spec.Mounted != nil && *s.spec.Mounted && !e.isOnDemand() && e.has("noauto") {
		e.options = splitOptions(cmp.Or(strings.Join(lists.Without(e.options, []string{"noauto"}), ","), "defaults"))
	}
	if s.spec.Pass != nil {
		e.pass = int64(*s.spec.Pass)
	}
	if e.isBind() && (s.listed == nil || !s.listed.isBind()) {
		e.fsType = "none"
	}
	e.device, e.fsType = cmp.Or(string(s.spec.Device), e.device), cmp.Or(string(s.spec.Type), e.fsType, "auto")
	if e.fsType == swap && (s.listed == nil || s.listed.fsType != swap) {
		e.device, e.point = cmp.Or(string(s.spec.Device), s.spec.Key()), "none"
	} else if slices.Contains(deviceless, e.fsType) {
		e.device = cmp.Or(e.device, e.fsType)
	}
	if !s.wantsMounted() && (!e.has("noauto") || s.listed == nil || e.String() != s.listed.String()) {
		e = e.with(untried...)
	}
	return &e
}

// deviceless are the types that ignore their device.
var deviceless = strings.Fields(`tmpfs ramfs devtmpfs proc sysfs devpts mqueue hugetlbfs cgroup cgroup2 debugfs tracefs
	securityfs configfs bpf binfmt_misc overlay`)

// sameScript knows a device by its node, its number, the file behind a loop, or its tag, which several may share.
const sameScript = `name=%s source=%s number=%s
resolve "$name"
if [ "$device" -ef "$source" ] || [ "$device" -ef "/dev/block/$number" ] ||
	{ [ -f "$device" ] && read -r file <"/sys/dev/block/$number/loop/backing_file" && [ "$device" -ef "$file" ]; } ||
	{ [ -b "$device" ] && [ "$(stat -Lc %%t:%%T "$device")" = "$(printf %%x:%%x "${number%%:*}" "${number#*:}")" ]; } ||
	{ [ "$device" != "$name" ] && [ -b "$source" ] && blkid -t "$name" "$source" >/dev/null; }
then echo same; fi 2>/dev/null
`

// inspect asks what the tables do not say.
func (s *site) inspect(ctx context.Context, host jobs.Host) error {
	script, w := "", s.wanted
	switch {
	case w != nil && w.fsType == swap:
		script = jobs.Script(`resolve %s; [ ! "$device" -ef %s ] || echo same`+"\n", w.device, s.real)
	case s.live == nil:
		script = jobs.Script(`at=%s top=; while [ -n "$at" ] && [ ! -e "$at" ] && [ ! -L "$at" ]; do top=$at at=${at%%/*}; done; printf 'missing %%s\n' "$top"`, s.spec.Key())
	case w != nil && w.isBind():
		script = jobs.Script("[ ! %s -ef %s ] || echo same\n", w.device, s.real)
	case w == nil || slices.Contains(deviceless, s.live.fsType) || path.Clean(w.device) == path.Clean(s.live.device):
		s.sameDevice = true
	default:
		script = jobs.Script(sameScript, w.device, s.live.device, s.live.number)
	}
	if s.live != nil && s.live.isInMemory() && (!s.wantsMounted() || !s.isRight()) {
		script += jobs.Script(`[ -z "$(find %s/. -xdev ! -type d 2>&1 | head -n 1)" ] || echo files`+"\n", s.real)
	}
	if script == "" {
		return nil
	}
	printed, err := jobs.Must(ctx, host.Query, "look at it", resolveScript+script)
	for line := range strings.SplitSeq(printed, "\n") {
		switch fact, value, _ := strings.Cut(line, " "); fact {
		case "same":
			s.sameDevice = true
		case "files":
			s.holdsFiles = w == nil || !w.isBind() || !s.sameDevice
		case "missing":
			s.missingFrom = value
		}
	}
	return err
}

// isInMemory is false for a part of such a file system, which outlasts its bind mount.
func (m mounted) isInMemory() bool {
	return (m.fsType == "tmpfs" || m.fsType == "ramfs") && m.root == "/"
}

// isRight reports whether what is mounted is the wanted thing, whatever its options.
func (s site) isRight() bool {
	w, live := s.wanted, s.live
	if live == nil || w == nil || w.isBind() {
		return live != nil && s.sameDevice
	}
	differs := func(option string) bool {
		value := valueOf(w.options, option)
		return value != "" && strings.Trim(value, "/") != strings.Trim(valueOf(live.options, option), "/")
	}
	return s.sameDevice && isSameType(w.fsType, live.fsType) && !differs("subvol") && !differs("subvolid") && !differs("pri")
}

// isSameType allows for the types that the kernel knows by another name.
func isSameType(wanted, live string) bool {
	family := strings.NewReplacer("nfs4", "nfs", "smb3", "cifs").Replace
	return wanted == "auto" || strings.HasPrefix(live, "fuse") || slices.Contains(strings.Split(family(wanted), ","), family(live))
}

// readOnly are the types that cannot be anything else.
var readOnly = strings.Fields("squashfs iso9660 erofs cramfs udf")

// wantedSettings has rw unless the entry says otherwise.
func (s site) wantedSettings() settings {
	if s.spec.Restore != nil {
		return settingsOf(s.live.fsType, s.spec.Options)
	}
	options := s.wanted.options
	if !s.wanted.isBind() && !slices.Contains(readOnly, s.live.fsType) {
		options = append([]string{"rw"}, options...)
	}
	return settingsOf(s.live.fsType, options)
}

// essential are the mount points without which a host does not boot.
var essential = strings.Fields("/ /bin /boot /boot/efi /dev /dev/pts /efi /etc /lib /lib64 /proc /run /sbin /sys /sys/fs/cgroup /usr /usr/bin /usr/lib /usr/sbin")

// need says why the host cannot do without what is at the path. It is empty if it can.
func (s site) need() string {
	holds := func(at string) bool { return at == s.real || isBeneath(at, s.real) }
	switch {
	case slices.Contains(essential, s.real) || slices.Contains(essential, s.spec.Key()) || holds(jobs.RootFolder):
		return "the system needs what is there"
	case holds(s.home) || holds(s.home+"/.ssh"):
		return "it holds the home of the account that logs in"
	}
	return ""
}

// keeps says why what is mounted must stay so.
func (s site) keeps() string {
	if s.holdsFiles {
		return cmp.Or(s.need(), "it holds files that exist only in memory")
	}
	return s.need()
}

// wantedLines is what fstab is to have for the path.
func (s site) wantedLines() string {
	switch {
	case s.spec.Ensure == schemas.Absent:
		return ""
	case s.spec.Restore == nil && len(entriesIn(s.lines)) == 1 && s.listed.String() == s.wanted.String():
		return s.lines
	case s.spec.Restore == nil:
		return s.wanted.String()
	}
	found := string(*s.spec.Restore)
	if found == "" || found == s.lines || s.wantsMounted() || s.wanted.has(untried...) {
		return found
	}
	return s.wanted.with("nofail").String() // It may be the very entry that did not work.
}
