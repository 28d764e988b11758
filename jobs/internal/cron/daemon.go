package cron

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
)

// daemonCheck is what the daemon would make of an entry, beyond its own line. The fields are as in kinds.CronState.
type daemonCheck struct {
	unfit    bool
	obstacle string
}

// accountScript prints a word if PAM would refuse $user to cron, as pam_unix does by default. Only root can tell.
// It starts no program for an account that never expires.
const accountScript = `if [ "$dialect" = vixie ] && [ -r /etc/shadow ] && { [ -f /etc/pam.d/cron ] || [ -f /etc/pam.d/crond ] || [ -f /etc/pam.d/cronie ]; }; then
	refusal=
	while IFS=: read -r name _ changed _ days _ _ expires _; do
		[ "$name" = "$user" ] || continue
		case $changed$days$expires in *[!0-9]*) break ;; esac
		[ "$changed" != 0 ] || refusal=password
		[ "$expires" ] || [ "${days:-99999}" -lt 99999 ] || break
		today=$(($(date +%s) / 86400))
		[ -z "$changed" ] || [ "$((today - changed))" -le "${days:-99999}" ] || refusal=password
		[ -z "$expires" ] || [ "$today" -lt "$expires" ] || refusal=account
		break
	done </etc/shadow
	if [ "$refusal" = password ] && grep -qs '^[^#]*no_pass_expiry' /etc/pam.d/*; then refusal=; fi
	if [ "$refusal" ] && ! grep -qsE '^account[[:space:]]+(sufficient|\[|.*pam_permit)' /etc/pam.d/cron*; then printf '%s ' "$refusal"; fi
fi
`

// spoolScript prints a word if Debian's cron would refuse the table in $spool.
const spoolScript = `if [ "$dialect" = vixie ] && [ -r "$spool" ]; then
	[ -z "$(find "$spool" ! -perm 600 -o -links +1 -o ! -user root ! -user "$user" 2>/dev/null)" ] || printf 'unfit '
fi
`

// fileScript prints a word if cron would refuse the file $table, which leads to $real. cronie, whose daemon is crond, has other rules than Debian's.
const fileScript = `if [ -d /System/Library/CoreServices ]; then printf 'macos '
elif [ ! -f "$real" ]; then :
elif command -v cron >/dev/null; then
	[ ! -L "$table" ] || [ -z "$(find "$table" ! -user root)" ] || printf 'link '
	[ -z "$(find "$real" -links +1)" ] || printf 'unfit '
elif [ -x "$real" ] || [ -u "$real" ] || [ -g "$real" ] || [ -k "$real" ]; then
	printf 'mode '
fi
`

// parseDaemonCheck takes the words of the scripts above.
func parseDaemonCheck(words, user string) (v daemonCheck) {
	for word := range strings.FieldsSeq(words) {
		switch word {
		case "unfit":
			v.unfit = true
		case "account":
			v.obstacle = "the account " + user + " has expired; lift that with chage -E -1, or choose another user"
		case "password":
			v.obstacle = "the password of " + user + " has expired, and PAM then refuses the account; set a new one, or lift that with chage -M -1 -d -1"
		case "macos":
			v.obstacle = "that of macOS does not read " + kinds.CronDir + "; leave file unset"
		case "link":
			v.obstacle = "the file is a symbolic link that root does not own; give it to root with chown -h"
		case "mode":
			v.obstacle = "the file is executable or has a special bit; give it mode 0600"
		}
	}
	return v
}

// dryRunScript asks Debian's crontab about the lines that the function "others" prints. To cronie's, -n means something else.
const dryRunScript = `case $(crontab -h 2>&1) in *'dry run'*) echo debian; others | crontab -n - >&2 ;; esac`

var cronSetting = regexp.MustCompile(`^[^\s=]+\s*=`)

// otherLines is what a file of cron.d holds beside one entry.
type otherLines struct {
	// foreign has the lines that no resource manages, as a user's crontab would have them.
	foreign string
	users   []string
	// unfinished says that an entry has no command.
	unfinished bool
}

func readOtherLines(text string, spec kinds.Cron) (n otherLines) {
	var foreign strings.Builder
	for line := range strings.Lines(spec.Entry().Replace(texts.Terminated(text), "")) {
		bare := strings.Trim(line, " \t\n")
		if bare == "" || bare[0] == '#' {
			continue
		}
		fields, userAt := strings.Fields(bare), 5
		if bare[0] == '@' {
			userAt = 1
		}
		switch {
		case cronSetting.MatchString(bare) || len(fields) < userAt:
			foreign.WriteString(line)
		case len(fields) <= userAt+1:
			n.unfinished = true
		default:
			if user := fields[userAt]; user != "root" && !slices.Contains(n.users, user) {
				n.users = append(n.users, user)
			}
			if !strings.Contains(bare, "#"+kinds.MarkerSign) {
				foreign.WriteString(strings.Join(slices.Delete(fields, userAt, userAt+1), " ") + "\n")
			}
		}
	}
	n.foreign = foreign.String()
	return n
}

// checkOtherLines says why Debian's cron would ignore a whole file of cron.d for one of its other lines. It does not quote them.
func checkOtherLines(ctx context.Context, host jobs.Host, text string, spec kinds.Cron) (obstacle string, err error) {
	n, lacksUser := readOtherLines(text, spec), false
	for _, user := range n.users {
		uid, err := jobs.Users.Find(ctx, host, user)
		if err != nil {
			return "", err
		}
		lacksUser = lacksUser || uid == nil
	}
	if n.foreign == "" && !n.unfinished && !lacksUser {
		return "", nil
	}
	output, err := host.Query(ctx, printer("others", n.foreign)+dryRunScript)
	if err != nil || string(output.Stdout) != "debian\n" {
		return "", err
	}
	const whole = "it ignores the whole file, since "
	switch refused := syntaxError.Match(output.Stderr); {
	case refused && strings.HasPrefix(text, "\uFEFF"):
		return whole + "that starts with a byte order mark; save it without one", nil
	case refused && strings.Contains(text, "\r\n"):
		return whole + "that has CRLF endings or another mistake; save it with LF", nil
	case refused:
		return whole + "another line is malformed; find it with crontab -n " + spec.ContentFile() + ", or choose another file", nil
	case n.unfinished:
		return whole + "another entry lacks its user or its command; correct that, or choose another file", nil
	case lacksUser:
		return whole + "another entry names a user that the host lacks; correct that, or choose another file", nil
	}
	return "", nil
}
