package syntax

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// kind is a token's class, in the words of an error.
type kind string

const (
	kindText          kind = "text"
	kindVariableStart kind = "the start of a print tag"
	kindVariableEnd   kind = "the end of the print tag"
	kindBlockStart    kind = "the start of a tag"
	kindBlockEnd      kind = "the end of the tag"
	kindName          kind = "a name"
	kindString        kind = "a string"
	kindNumber        kind = "a number"
	kindOperator      kind = "an operator"
	kindEnd           kind = "the end of the template"
)

type token struct {
	kind   kind
	text   string
	number vars.Value
	line   int
}

var operators = strings.Fields(`// ** == != >= <= + - / * % ~ [ ] ( ) { } > < = . : | , ;`)

type lexer struct {
	Options
	source   string
	position int
	line     int
	tokens   []token
	endRaw   *regexp.Regexp
}

func lex(text string, line int, options Options) []token {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if !options.KeepTrailingNewline {
		text = strings.TrimSuffix(text, "\n")
	}
	l := lexer{Options: options, source: text, line: line}
	for l.rest() != "" {
		l.textAndTag()
		l.checkSize()
	}
	l.emit(kindEnd, "")
	return l.tokens
}

func (l *lexer) checkSize() {
	const maxTokens = 1_000_000
	if len(l.tokens) > maxTokens {
		fail(l.line, "the template has more than %d tags, names and signs; move its data to variables", maxTokens)
	}
}

func (l *lexer) rest() string { return l.source[l.position:] }

func (l *lexer) advance(length int) {
	l.line += strings.Count(l.rest()[:length], "\n")
	l.position += length
}

func (l *lexer) skip(prefix string) bool {
	has := strings.HasPrefix(l.rest(), prefix)
	if has {
		l.advance(len(prefix))
	}
	return has
}

func (l *lexer) skipSpace() {
	l.advance(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), python.IsSpace)))
}

func (l *lexer) emit(kind kind, text string) {
	l.tokens = append(l.tokens, token{kind: kind, text: text, line: l.line})
}

func (l *lexer) textAndTag() {
	length, start := l.nextStart()
	l.text(length, start)
	switch start {
	case l.CommentStart:
		l.comment()
	case l.VariableStart:
		l.tag(kindVariableStart, kindVariableEnd)
	case l.BlockStart:
		if !l.raw() {
			l.tag(kindBlockStart, kindBlockEnd)
		}
	}
}

// nextStart finds the nearest opening delimiter, and of several the longest.
func (l *lexer) nextStart() (offset int, start string) {
	rest := l.rest()
	for offset = range len(rest) {
		for _, candidate := range [...]string{l.BlockStart, l.VariableStart, l.CommentStart} {
			if rest[offset] == candidate[0] && len(candidate) > len(start) && strings.HasPrefix(rest[offset:], candidate) {
				start = candidate
			}
		}
		if start != "" {
			return offset, start
		}
	}
	return len(rest), ""
}

// text emits what comes before an opening delimiter, less the white space that the tag takes, and moves into the tag.
func (l *lexer) text(length int, start string) {
	text, inside := l.rest()[:length], l.rest()[length+len(start):]
	length += len(start)
	switch {
	case strings.HasPrefix(inside, "-"):
		text = strings.TrimRightFunc(text, python.IsSpace)
		length++
	case strings.HasPrefix(inside, "+"):
		length++
	case l.LstripBlocks && start != "" && start != l.VariableStart:
		lineStart := strings.LastIndexByte(text, '\n') + 1
		startsLine := lineStart > 0 || l.position == 0 || l.source[l.position-1] == '\n'
		if startsLine && strings.TrimLeftFunc(text[lineStart:], python.IsSpace) == "" {
			text = text[:lineStart]
		}
	}
	if text != "" {
		l.emit(kindText, strings.ReplaceAll(text, "\n", l.Newline))
	}
	l.advance(length)
}

// close moves past a closing delimiter, if one is next, and past the white space that it takes.
func (l *lexer) close(end string, isBlock bool) bool {
	switch {
	case isBlock && l.skip("+"+end):
	case l.skip("-" + end):
		l.skipSpace()
	case l.skip(end):
		if isBlock && l.TrimBlocks {
			l.skip("\n")
		}
	default:
		return false
	}
	return true
}

func (l *lexer) comment() {
	length := strings.Index(l.rest(), l.CommentEnd)
	if length < 0 {
		fail(l.line, "a comment is not closed; put text such as ${#list} between {%% raw %%} and {%% endraw %%}")
	}
	l.advance(max(length-1, 0))
	for !l.close(l.CommentEnd, true) {
		l.advance(1)
	}
}

// raw reads a raw block, if the tag opens one.
func (l *lexer) raw() bool {
	before := *l
	l.skipSpace()
	isRaw := l.skip("raw")
	l.skipSpace()
	if !isRaw || !l.close(l.BlockEnd, false) {
		*l = before
		return false
	}
	if l.endRaw == nil {
		l.endRaw = regexp.MustCompile(regexp.QuoteMeta(l.BlockStart) + `[-+]?\s*endraw\s*[-+]?` + regexp.QuoteMeta(l.BlockEnd))
	}
	found := l.endRaw.FindStringIndex(l.rest())
	if found == nil {
		fail(before.line, "raw has no endraw")
	}
	l.text(found[0], l.BlockStart)
	l.skipSpace()
	l.skip("endraw")
	l.skipSpace()
	return l.close(l.BlockEnd, true)
}

func (l *lexer) tag(start, end kind) {
	l.emit(start, "")
	isBlock, delimiter := start == kindBlockStart, l.VariableEnd
	if isBlock {
		delimiter = l.BlockEnd
	}
	firstLine, brackets := l.line, 0
	for {
		l.skipSpace()
		line := l.line
		l.checkSize()
		if brackets <= 0 && l.close(delimiter, isBlock) {
			l.tokens = append(l.tokens, token{kind: end, line: line})
			return
		}
		if l.rest() == "" {
			fail(firstLine, "a tag or a bracket in it is not closed")
		}
		brackets += l.token(l.RawStrings && !isBlock)
	}
}

// token reads one token inside a tag, and tells how many brackets it opens.
func (l *lexer) token(rawStrings bool) (opened int) {
	rest := l.rest()
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case '0' <= first && first <= '9':
		l.number()
	case first == '"' || first == '\'':
		l.string(rawStrings)
	case first == '_' || unicode.IsLetter(first):
		after := strings.TrimLeftFunc(rest, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
		l.emit(kindName, rest[:len(rest)-len(after)])
		l.advance(len(rest) - len(after))
	default:
		return l.operator()
	}
	return 0
}

func (l *lexer) operator() (opened int) {
	for _, operator := range operators {
		if l.skip(operator) {
			l.emit(kindOperator, operator)
			switch operator {
			case "(", "[", "{":
				return 1
			case ")", "]", "}":
				return -1
			}
			return 0
		}
	}
	fail(l.line, "a tag holds a character that means nothing in Jinja")
	return 0
}

func (l *lexer) number() {
	var number vars.Value
	var err error
	literal := floatLiteral.FindString(l.rest())
	if literal != "" && l.source[l.position-1] != '.' { // a.0.1 is two subscripts
		number, err = strconv.ParseFloat(strings.ReplaceAll(literal, "_", ""), 64)
	} else {
		literal = integerLiteral.FindString(l.rest())
		number, err = strconv.ParseInt(literal, 0, 64)
	}
	if err != nil {
		fail(l.line, "a number does not fit in 64 bits")
	}
	l.tokens = append(l.tokens, token{kind: kindNumber, number: number, line: l.line})
	l.advance(len(literal))
}

func (l *lexer) string(raw bool) {
	length := stringLength(l.rest())
	if length == 0 {
		fail(l.line, "a string is not closed")
	}
	text := strings.ReplaceAll(l.rest()[1:length-1], "\n", l.Newline)
	if !utf8.ValidString(text) {
		fail(l.line, "a string is not UTF-8; save the file as UTF-8")
	}
	if !raw {
		var err error
		if text, err = unescape(text); err != nil {
			fail(l.line, "%v", err)
		}
	}
	l.emit(kindString, text)
	l.advance(length)
}
