package scenario

import (
	"os"
	"strings"
)

// surveyScript leaves out the copies and the lock that the account tools keep, and other accounts' records.
// It needs no more than BusyBox has.
const surveyScript = `
list() {
	find $(ls -d /etc /home /opt /srv /usr/local /var/spool/cron 2>/dev/null) \
		\( -path '/etc/*-' -o -name .pwd.lock -o -name .tfsystem-notes \) -prune -o "$@"
}
{
	list -type d -exec stat -c '%n/ %a %u:%g' {} +
	list ! -type d -exec stat -c '%N %a %u:%g STAMP' {} +
	list -type f -exec md5sum {} + | sed 's/^\([^ ]*\)  \(.*\)/\2 \1/'
} | sort
`

func (s *story) survey(args []string) outcome {
	stamp := ""
	if len(args) > 2 {
		if args[2] != "exact" {
			s.usage("survey")
		}
		stamp = "%i %z"
	}
	listing, err := s.host(args[0]).Run(strings.Replace(surveyScript, "STAMP", stamp, 1))
	s.script.Check(err)
	s.script.Check(os.WriteFile(s.script.MkAbs(args[1]), []byte(listing), 0o644))
	return outcome{}
}
