// Package pyregexp runs Python's regular expressions on Go's engine, whose time is linear.
// Where the two could match differently, it returns an error. No error quotes the pattern or the text.
package pyregexp

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// MaxLength bounds a pattern.
const MaxLength = 4096

// Pattern is an expression with its flags.
type Pattern struct {
	Text                  string
	IgnoreCase, Multiline bool
	// AtStart is re.match, and with AtEnd re.fullmatch.
	AtStart, AtEnd bool
}

// Regexp is a compiled Pattern. It is safe for concurrent use.
type Regexp struct {
	// Names has one entry for the whole match, and one for each group.
	Names []string
	// Size is the work for each byte of text.
	Size int

	usual engine
	// beforeNewline is for text that ends with a newline, before which Python's $ matches too.
	beforeNewline                     func() (engine, error)
	hasDollar, hasBoundary, foldsCase bool
}

// engine has Go's expressions for one pattern. Go cannot start in the middle of a text, so later and longest begin one character early.
type engine struct {
	first          *regexp.Regexp
	later, longest func() *regexp.Regexp
}

var cache = struct {
	sync.Mutex
	compiled map[Pattern]*Regexp
}{compiled: map[Pattern]*Regexp{}}

// Compile reads a pattern, or finds it in a cache.
func Compile(pattern Pattern) (*Regexp, error) {
	const cacheSize = 256
	cache.Lock()
	defer cache.Unlock()
	if known := cache.compiled[pattern]; known != nil {
		return known, nil
	}
	compiled, err := compile(pattern)
	if err != nil {
		return nil, err
	}
	if len(cache.compiled) == cacheSize {
		clear(cache.compiled)
	}
	cache.compiled[pattern] = compiled
	return compiled, nil
}

func compile(pattern Pattern) (*Regexp, error) {
	if len(pattern.Text) > MaxLength {
		return nil, fmt.Errorf("the regular expression is longer than %d bytes", MaxLength)
	}
	source, err := translate(pattern.Text)
	if err != nil {
		return nil, err
	}
	if pattern.IgnoreCase {
		source = "(?i)" + source
	}
	if pattern.Multiline {
		source = "(?m)" + source
	}
	if _, err := syntax.Parse(source, syntax.Perl); err != nil {
		return nil, errSyntax
	}
	if pattern.AtStart {
		source = `\A(?:` + source + `)`
	}
	if pattern.AtEnd {
		source += `\z`
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, errSyntax
	}
	r := &Regexp{Names: tree.CapNames()}
	if r.Size, err = r.inspect(tree); err != nil {
		return nil, err
	}
	r.beforeNewline = sync.OnceValues(func() (engine, error) { return newEngine(withStandIn(tree).String()) })
	r.usual, err = newEngine(source)
	return r, err
}

func newEngine(source string) (engine, error) {
	// The most deeply nested form stands for all.
	if _, err := syntax.Parse(`\A(?s:.)(`+source+")", syntax.Perl); err != nil {
		return engine{}, errSyntax
	}
	return engine{
		first: regexp.MustCompile("(" + source + ")"),
		later: sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?s:.)(" + source + ")") }),
		longest: sync.OnceValue(func() *regexp.Regexp {
			longest := regexp.MustCompile(`\A(?s:.)(` + source + ")")
			longest.Longest()
			return longest
		}),
	}, nil
}

// inspect notes the features that need care, and measures the expression.
func (r *Regexp) inspect(tree *syntax.Regexp) (size int, err error) {
	r.foldsCase = r.foldsCase || tree.Flags&syntax.FoldCase != 0
	switch tree.Op {
	case syntax.OpEndText:
		r.hasDollar = r.hasDollar || tree.Flags&syntax.WasDollar != 0
	case syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		r.hasBoundary = true
	case syntax.OpCapture:
		if tree.Name != "" && slices.Index(r.Names, tree.Name) != tree.Cap {
			return 0, errSyntax
		}
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		if canBeEmpty(tree.Sub[0]) {
			return 0, errors.New("the regular expression repeats something that can be empty, such as (a*)*, which is not supported")
		}
	}
	size = 1
	for _, sub := range tree.Sub {
		subSize, err := r.inspect(sub)
		if err != nil {
			return 0, err
		}
		size += subSize * max(1, tree.Min, tree.Max)
	}
	return size, nil
}

func canBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !canBeEmpty(sub) })
	case syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, canBeEmpty)
	case syntax.OpRepeat:
		return tree.Min == 0 || canBeEmpty(tree.Sub[0])
	}
	return true
}

// standIn replaces each newline of a text but the last, so that Go's end of a line is just Python's $.
const standIn = 0

// withStandIn makes an expression treat standIn as a newline.
func withStandIn(tree *syntax.Regexp) *syntax.Regexp {
	changed := *tree
	changed.Sub = nil
	switch tree.Op {
	case syntax.OpEndText:
		if tree.Flags&syntax.WasDollar != 0 {
			changed.Op = syntax.OpEndLine
		}
	case syntax.OpAnyCharNotNL:
		return standInClass([]rune{0, '\n' - 1, '\n' + 1, unicode.MaxRune})
	case syntax.OpCharClass:
		return standInClass(tree.Rune)
	case syntax.OpLiteral:
		changed = syntax.Regexp{Op: syntax.OpConcat}
		for _, char := range tree.Rune {
			part := &syntax.Regexp{Op: syntax.OpLiteral, Flags: tree.Flags, Rune: []rune{char}}
			if char == '\n' || char == standIn {
				part = standInClass([]rune{char, char})
			}
			changed.Sub = append(changed.Sub, part)
		}
	}
	for _, sub := range tree.Sub {
		changed.Sub = append(changed.Sub, withStandIn(sub))
	}
	return &changed
}

func standInClass(ranges []rune) *syntax.Regexp {
	class := &syntax.Regexp{Op: syntax.OpCharClass}
	for pair := range slices.Chunk(ranges, 2) {
		if pair[0] <= '\n' && '\n' <= pair[1] {
			class.Rune = slices.Insert(class.Rune, 0, standIn, standIn)
		}
		if pair[1] > standIn {
			class.Rune = append(class.Rune, max(pair[0], standIn+1), pair[1])
		}
	}
	return class
}

// prepare picks the engine for a text, and gives the text as that engine needs it.
func (r *Regexp) prepare(text string) (engine, string, error) {
	beyondASCII := func(char rune) bool {
		return char >= utf8.RuneSelf && (unicode.IsLetter(char) || unicode.IsNumber(char))
	}
	switch {
	case r.hasBoundary && strings.ContainsFunc(text, beyondASCII):
		return engine{}, "", errors.New(`\b and \B are not supported on text with letters beyond ASCII`)
	case r.foldsCase && strings.ContainsAny(text, "İı"):
		return engine{}, "", errors.New("ignoring case is not supported on text with a Turkish i")
	case !r.hasDollar || !strings.HasSuffix(text, "\n"):
		return r.usual, text, nil
	case strings.ContainsRune(text, standIn):
		return engine{}, "", errors.New(`$ is not supported on text with a NUL; use \Z`)
	}
	e, err := r.beforeNewline()
	return e, strings.ReplaceAll(text[:len(text)-1], "\n", string(rune(standIn))) + "\n", err
}

// Match has the start and end of the whole match, and then of each group. A group that took no part has -1.
type Match []int

// Each is re.finditer. It stops when found returns false.
func (r *Regexp) Each(text string, found func(Match) bool) error {
	e, text, err := r.prepare(text)
	if err != nil {
		return err
	}
	for match := e.search(text, 0); match != nil && found(match); {
		next := match[1]
		if match[0] == next {
			if next == len(text) {
				break
			}
			// Python now tries for a longer match at the same place, which Go cannot be asked for.
			if e.matchesText(text, next) {
				return errors.New("the regular expression prefers to match nothing where it could match text, which is not supported")
			}
			_, size := utf8.DecodeRuneInString(text[next:])
			next += size
		}
		match = e.search(text, next)
	}
	return nil
}

func (e engine) search(text string, from int) Match {
	expression := e.first
	if from > 0 {
		_, size := utf8.DecodeLastRuneInString(text[:from])
		expression, from = e.later(), from-size
	}
	match := expression.FindStringSubmatchIndex(text[from:])
	if match == nil {
		return nil
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] += from
		}
	}
	return match[2:]
}

// matchesText tells whether a match that is not empty can start here.
func (e engine) matchesText(text string, at int) bool {
	if at == 0 {
		longest := *e.first
		longest.Longest()
		return longest.FindStringIndex(text)[1] > 0
	}
	_, size := utf8.DecodeLastRuneInString(text[:at])
	return e.longest().FindStringIndex(text[at-size:])[1] > size
}
