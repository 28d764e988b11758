package pkgversion

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// compareNumbers orders strings of digits of any length. An empty one is zero.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func startsWithLetter(text string) bool {
	return text != "" && (text[0] >= 'a' && text[0] <= 'z' || text[0] >= 'A' && text[0] <= 'Z')
}

// partAt is empty past the end.
func partAt(parts []string, i int) string {
	if i < len(parts) {
		return parts[i]
	}
	return ""
}

// compareParts returns the first difference, as if the shorter list ended in empty strings.
func compareParts(a, b []string, compare func(a, b string) int) int {
	for i := range max(len(a), len(b)) {
		if order := compare(partAt(a, i), partAt(b, i)); order != 0 {
			return order
		}
	}
	return 0
}

// debRun is text and then a number, either of which may be empty.
var debRun = regexp.MustCompile(`\D*\d*`)

func compareDeb(a, b string) int {
	epochA, a := cutEpoch(a)
	epochB, b := cutEpoch(b)
	a, revisionA := cutRevision(a, dashRevision)
	b, revisionB := cutRevision(b, dashRevision)
	compare := func(a, b string) int {
		return compareParts(debRun.FindAllString(a, -1), debRun.FindAllString(b, -1), compareDebRuns)
	}
	return cmp.Or(compareNumbers(epochA, epochB), compare(a, b), compare(revisionA, revisionB))
}

func compareDebRuns(a, b string) int {
	textA, textB := strings.TrimRight(a, "0123456789"), strings.TrimRight(b, "0123456789")
	return cmp.Or(
		compareParts(strings.Split(textA, ""), strings.Split(textB, ""), func(a, b string) int { return cmp.Compare(debWeight(a), debWeight(b)) }),
		compareNumbers(a[len(textA):], b[len(textB):]),
	)
}

// debWeight puts a tilde before the end, that before letters, and those before all else.
func debWeight(character string) int {
	switch {
	case character == "~":
		return -1
	case character == "":
		return 0
	case startsWithLetter(character):
		return int(character[0])
	}
	return int(character[0]) + 256
}

var rpmSegment = regexp.MustCompile(`\d+|[A-Za-z]+|[~^]`)

// compareRPM compares releases only if both have one, as a dependency of an RPM does.
func compareRPM(a, b string) int {
	epochA, a := cutEpoch(a)
	epochB, b := cutEpoch(b)
	a, releaseA := cutRevision(a, dashRevision)
	b, releaseB := cutRevision(b, dashRevision)
	if releaseA == "" || releaseB == "" {
		releaseA, releaseB = "", ""
	}
	compare := func(a, b string) int {
		return compareParts(rpmSegment.FindAllString(a, -1), rpmSegment.FindAllString(b, -1), compareRPMSegments)
	}
	return cmp.Or(compareNumbers(epochA, epochB), compare(a, b), compare(releaseA, releaseB))
}

// compareRPMSegments orders a tilde, the end, a caret, letters and numbers, from low to high.
func compareRPMSegments(a, b string) int {
	switch digitsA, digitsB := startsWithDigit(a), startsWithDigit(b); {
	case digitsA && digitsB:
		return compareNumbers(a, b)
	case digitsA:
		return 1
	case digitsB:
		return -1
	}
	marks := []string{"^", "", "~"}
	return cmp.Or(cmp.Compare(slices.Index(marks, b), slices.Index(marks, a)), cmp.Compare(a, b))
}

// comparePacman compares releases only if both have one.
func comparePacman(a, b string) int {
	epochA, a := cutEpoch(a)
	epochB, b := cutEpoch(b)
	a, releaseA := cutRevision(a, dashRevision)
	b, releaseB := cutRevision(b, dashRevision)
	if releaseA == "" || releaseB == "" {
		releaseA, releaseB = "", ""
	}
	return cmp.Or(compareNumbers(epochA, epochB), comparePacmanVersions(a, b), comparePacmanVersions(releaseA, releaseB))
}

// pacmanSegment is the separators, which count by their number, and then digits or letters.
var pacmanSegment = regexp.MustCompile(`^([^0-9A-Za-z]*)(\d+|[A-Za-z]+|)`)

func comparePacmanVersions(a, b string) int {
	for a != "" && b != "" {
		nextA, nextB := pacmanSegment.FindStringSubmatch(a), pacmanSegment.FindStringSubmatch(b)
		if nextA[2] == "" || nextB[2] == "" {
			a, b = a[len(nextA[1]):], b[len(nextB[1]):]
			break
		}
		if order := cmp.Or(cmp.Compare(len(nextA[1]), len(nextB[1])), compareRPMSegments(nextA[2], nextB[2])); order != 0 {
			return order
		}
		a, b = a[len(nextA[0]):], b[len(nextB[0]):]
	}
	// Letters that are left make a version older, as in 1.0rc1, and anything else newer.
	switch {
	case a == b:
		return 0
	case a == "" && !startsWithLetter(b), startsWithLetter(a):
		return -1
	}
	return 1
}

var (
	// apkPart is a number, a letter, a suffix with its number, a commit or the revision.
	apkPart = regexp.MustCompile(`\.?\d+|_[a-z]+\d*|~[0-9a-f]+|-r\d+|[a-z]`)
	// apkRanks orders what can stand at one place in two versions. The end is "".
	apkRanks = []string{"_alpha", "_beta", "_pre", "_rc", "", "-r", "~", "_cvs", "_svn", "_git", "_hg", "_p", "letter", "."}
)

func compareAPK(a, b string) int {
	partsA, partsB := apkPart.FindAllString(a, -1), apkPart.FindAllString(b, -1)
	return compareParts(partsA, partsB, func(a, b string) int {
		kindA, valueA := splitAPKPart(a)
		kindB, valueB := splitAPKPart(b)
		switch {
		case kindA != kindB:
			return cmp.Compare(slices.Index(apkRanks, kindA), slices.Index(apkRanks, kindB))
		// After a dot, a leading zero makes the digits a fraction.
		case kindA == "letter" || kindA == "~" || valueA == "" || valueB == "" || strings.HasPrefix(a, ".0") || strings.HasPrefix(b, ".0"):
			return cmp.Compare(valueA, valueB)
		}
		return compareNumbers(valueA, valueB)
	})
}

func splitAPKPart(part string) (kind, value string) {
	switch {
	case startsWithDigit(part):
		return ".", part
	case startsWithLetter(part):
		return "letter", part
	case strings.HasPrefix(part, "~"):
		return "~", part[1:]
	}
	kind = strings.TrimRight(part, "0123456789")
	return kind, part[len(kind):]
}

// brewToken has a group for each stage of a release, from early to late, and then numbers and other words.
var brewToken = regexp.MustCompile(`(?i)(alpha\d*|a\d+)|(beta\d*|b\d+)|(pre\d*)|(rc\d*)|(p\d*)|(.post\d+)|\d+|[a-z]+`)

const (
	brewCandidate = 4
	brewPatch     = 5
)

// brewStage is the group of brewToken that token matches, or 0.
func brewStage(token string) int {
	if groups := brewToken.FindStringSubmatch(token); groups != nil {
		return slices.Index(groups[1:], token) + 1
	}
	return 0
}

func compareBrew(a, b string) int {
	a, revisionA := cutRevision(a, brewRevision)
	b, revisionB := cutRevision(b, brewRevision)
	return cmp.Or(compareBrewVersions(a, b), compareNumbers(revisionA, revisionB))
}

func compareBrewVersions(a, b string) int {
	switch headA, headB := strings.HasPrefix(a, "HEAD"), strings.HasPrefix(b, "HEAD"); {
	case headA && headB:
		return 0
	case headA:
		return 1
	case headB:
		return -1
	}
	tokensA, tokensB := brewToken.FindAllString(a, -1), brewToken.FindAllString(b, -1)
	// A zero that faces a word is passed over, so 1.0rc1 is 1rc1.
	for i, j := 0, 0; i < len(tokensA) || j < len(tokensB); {
		a, b := partAt(tokensA, i), partAt(tokensB, j)
		switch order := compareBrewTokens(a, b); {
		case order == 0:
			i, j = i+1, j+1
		case !isNumber(b) && isNumber(a) && compareNumbers(a, "") == 0:
			i++
		case !isNumber(a) && isNumber(b) && compareNumbers(b, "") == 0:
			j++
		default:
			return order
		}
	}
	return 0
}

func compareBrewTokens(a, b string) int {
	stageA, stageB := brewStage(a), brewStage(b)
	switch {
	case (a == "" || isNumber(a)) && (b == "" || isNumber(b)):
		return compareNumbers(a, b)
	case isNumber(a), a == "" && stageB > 0 && stageB <= brewCandidate:
		return 1
	case isNumber(b), b == "" && stageA > 0 && stageA <= brewCandidate:
		return -1
	case stageA == 0 || stageB == 0 || stageA != stageB && min(stageA, stageB) >= brewPatch:
		return cmp.Compare(a, b)
	}
	number := func(token string) string { return token[len(strings.TrimRight(token, "0123456789")):] }
	return cmp.Or(cmp.Compare(stageA, stageB), compareNumbers(number(a), number(b)))
}
