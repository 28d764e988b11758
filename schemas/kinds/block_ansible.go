package kinds

import (
	"fmt"
	"regexp"
	"strings"
)

// AnsibleBlock is the name in the markers that Ansible's blockinfile writes by default.
const AnsibleBlock = "ANSIBLE MANAGED BLOCK"

const maxMarkerTemplate = 512

// MarkerTemplate is a line in which {mark} stands for BEGIN and END, as in blockinfile.
type MarkerTemplate string

func (t MarkerTemplate) Check() error {
	text := string(t)
	if !strings.Contains(text, "{mark}") || len(text) > maxMarkerTemplate || strings.ContainsFunc(strings.ReplaceAll(text, "\t", ""), isInvisible) {
		return fmt.Errorf(`must be one line of up to %d bytes in which {mark} stands for BEGIN and END, such as "# {mark} %s"`, maxMarkerTemplate, AnsibleBlock)
	}
	if strings.Contains(text, MarkerSign) {
		return fmt.Errorf("must not hold %q; for those markers leave it out, and set name and comment", MarkerSign[1:])
	}
	return nil
}

// Clean is without indentation.
func (t MarkerTemplate) Clean() string { return strings.TrimSpace(string(t)) }

// Lines are the two markers.
func (t MarkerTemplate) Lines() (begin, end string) {
	return strings.ReplaceAll(string(t), "{mark}", "BEGIN"), strings.ReplaceAll(string(t), "{mark}", "END")
}

// Read reports whether a line is one of its markers, which then has the template for its name.
func (t MarkerTemplate) Read(line string) (Marker, bool) {
	begin, end := MarkerTemplate(t.Clean()).Lines()
	line = strings.TrimSpace(line)
	return Marker{Name: t.Clean(), End: line == end}, line == begin || line == end
}

// foreignMarker takes only the usual ends of a comment, so that no word of a name is lost.
var foreignMarker = regexp.MustCompile(`^\s*([[:punct:]]+\s*)(BEGIN|END)( (.+?)(?:\s*(?:-->|\*/|#\}|\]\]|#+))?)\s*$`)

// ParseForeignMarker reads a comment that starts with BEGIN or END. The Marker has its template for a name, and title is the rest of the comment.
func ParseForeignMarker(line string) (marker Marker, title string) {
	if !strings.Contains(line, "BEGIN ") && !strings.Contains(line, "END ") {
		return marker, ""
	}
	parts := foreignMarker.FindStringSubmatch(line)
	if parts == nil {
		return marker, ""
	}
	return Marker{Name: parts[1] + "{mark}" + parts[3], End: parts[2] == "END"}, parts[4]
}

// IsTitle reports whether a foreign marker with this title is one of the block's.
func (n BlockName) IsTitle(title string) bool {
	for _, start := range []string{"", AnsibleBlock + " ", AnsibleBlock + ": ", AnsibleBlock + " - "} {
		if title == start+string(n) {
			return true
		}
	}
	return false
}
