package pypkg

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var versionPattern = regexp.MustCompile(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)` +
	`(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?` +
	`(?:-(\d+)|[-_.]?(post|rev|r)[-_.]?(\d*))?` +
	`(?:[-_.]?(dev)[-_.]?(\d*))?` +
	`(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?$`)

// version has its numbers as text without leading zeros, since they may be of any size. A part that it lacks is empty.
type version struct {
	epoch   string
	release []string
	// stage is a, b or rc.
	stage, stageNumber string
	post, dev, local   string
}

func parseVersion(text string) (v version, valid bool) {
	parts := versionPattern.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return v, false
	}
	epoch, release, stage, stageNumber := parts[1], parts[2], parts[3], parts[4]
	barePost, post, postNumber, dev, devNumber, local := parts[5], parts[6], parts[7], parts[8], parts[9], parts[10]

	v.epoch, v.release = plainNumber(epoch), plainNumbers(release)
	if stage != "" {
		v.stage, v.stageNumber = cmp.Or(map[byte]string{'a': "a", 'b': "b"}[stage[0]], "rc"), plainNumber(stageNumber)
	}
	if barePost+post != "" {
		v.post = plainNumber(barePost + postNumber)
	}
	if dev != "" {
		v.dev = plainNumber(devNumber)
	}
	if local != "" {
		v.local = strings.Join(plainNumbers(local), ".")
	}
	return v, true
}

// String is the same for versions that are equal: 1.0 is 1.0.0. Hosts' records hold this form.
func (v version) String() string {
	text := strings.Join(v.release, ".")
	for strings.HasSuffix(text, ".0") {
		text = strings.TrimSuffix(text, ".0")
	}
	text = v.epoch + "!" + text + v.stage + v.stageNumber
	if v.post != "" {
		text += ".post" + v.post
	}
	if v.dev != "" {
		text += ".dev" + v.dev
	}
	if v.local != "" {
		text += "+" + v.local
	}
	return text
}

// compare leaves out the local labels, as every comparison but == does.
func (v version) compare(other version) int {
	length := max(len(v.release), len(other.release))
	return cmp.Or(
		compareNumbers(v.epoch, other.epoch),
		slices.CompareFunc(v.padded(length), other.padded(length), compareNumbers),
		cmp.Compare(v.rank(), other.rank()),
		compareNumbers(v.stageNumber, other.stageNumber),
		compareNumbers(v.post, other.post),
		compareDev(v.dev, other.dev),
	)
}

// rank orders 1.dev0, 1a0, 1b0, 1rc0 and 1.
func (v version) rank() int {
	if v.stage == "" && v.post == "" && v.dev != "" {
		return -1
	}
	return slices.Index([]string{"a", "b", "rc", ""}, v.stage)
}

// padded is the release, cut or filled up with zeros to a length.
func (v version) padded(length int) []string {
	return slices.Concat(v.release, slices.Repeat([]string{"0"}, length))[:length]
}

func (v version) startsWith(epoch string, release []string) bool {
	return v.epoch == epoch && slices.Equal(v.padded(len(release)), release)
}

// compareNumbers puts one that is missing first.
func compareNumbers(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// compareDev puts one that is missing last.
func compareDev(a, b string) int {
	if a == "" || b == "" {
		return compareNumbers(b, a)
	}
	return compareNumbers(a, b)
}

func plainNumber(digits string) string { return cmp.Or(strings.TrimLeft(digits, "0"), "0") }

// plainNumbers splits text into segments, and drops the leading zeros of those that are numbers.
func plainNumbers(text string) []string {
	segments := separators.Split(text, -1)
	for i, segment := range segments {
		if strings.Trim(segment, "0123456789") == "" {
			segments[i] = plainNumber(segment)
		}
	}
	return segments
}
