package filters

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

// yamlWriter lays YAML out as libyaml does for Ansible. Go's YAML library indents lists in another way, and cannot fold at a given width.
type yamlWriter struct {
	out         *python.Builder
	step, width int
	// margin is -1 outside of everything.
	margin, column int
	inFlow         bool
	afterSpace     bool
	// inMargin holds while the line has only spaces and the marks of block items.
	inMargin bool
}

func (w *yamlWriter) write(text string) {
	w.out.Add(text)
	w.column += utf8.RuneCountInString(text)
	w.afterSpace, w.inMargin = false, false
}

// word writes text with a space before it, unless there is one.
func (w *yamlWriter) word(text string) {
	if !w.afterSpace {
		w.write(" ")
	}
	w.write(text)
}

func (w *yamlWriter) breakLine() {
	w.out.Add("\n")
	w.column, w.inMargin = 0, true
}

// toMargin goes to the margin, on a new line if it must.
func (w *yamlWriter) toMargin() {
	margin := max(w.margin, 0)
	if !w.inMargin || w.column > margin || w.column == margin && !w.afterSpace {
		w.breakLine()
	}
	w.write(strings.Repeat(" ", margin-w.column))
	w.afterSpace, w.inMargin = true, true
}

func (w *yamlWriter) foldIfLong() {
	if w.column > w.width {
		w.toMargin()
	}
}

// blockMark starts a line with - or the like, after which a nested block may begin.
func (w *yamlWriter) blockMark(mark string) {
	w.toMargin()
	w.write(mark)
	w.inMargin = true
}

func (w *yamlWriter) document(root *yamlNode, markStart, markEnd bool) {
	if markStart {
		w.word("---")
	}
	w.node(root, false)
	w.toMargin()
	if markEnd {
		w.out.Add("...\n")
	}
}

func (w *yamlWriter) node(node *yamlNode, isDictValue bool) {
	if node.written {
		w.word("*" + node.anchor)
		return
	}
	if node.anchor != "" {
		w.word("&" + node.anchor)
		node.written = true
	}
	margin, inFlow := w.margin, w.inFlow
	isBlock := node.isCollection() && !node.flow && !inFlow
	switch {
	case isBlock && margin < 0:
		w.margin = 0
	case isBlock && node.isList && isDictValue && !w.inMargin: // its dashes stand under the key
	default:
		w.margin = max(margin, 0) + w.step
	}
	switch {
	case !node.isCollection():
		w.scalar(node, true)
	case !isBlock:
		w.inFlow = true
		w.flow(node)
	default:
		w.block(node)
	}
	w.margin, w.inFlow = margin, inFlow
}

func (w *yamlWriter) block(node *yamlNode) {
	if node.isList {
		for _, child := range node.children {
			w.blockMark("-")
			w.node(child, false)
		}
		return
	}
	for pair := range slices.Chunk(node.children, 2) {
		if isSimpleKey(pair[0]) {
			w.toMargin()
			w.scalar(pair[0], false)
			w.write(":")
		} else {
			w.blockMark("?")
			w.node(pair[0], false)
			w.blockMark(":")
		}
		w.node(pair[1], true)
	}
}

func (w *yamlWriter) flow(node *yamlNode) {
	brackets, size := "[]", 1
	if node.isDict {
		brackets, size = "{}", 2
	}
	w.word(brackets[:1])
	w.afterSpace = true
	for i := 0; i < len(node.children); i += size {
		if i > 0 {
			w.write(",")
		}
		w.foldIfLong()
		if key := node.children[i]; node.isDict && isSimpleKey(key) {
			w.scalar(key, false)
			w.write(":")
		} else if node.isDict {
			w.word("?")
			w.node(key, false)
			w.foldIfLong()
			w.word(":")
		}
		w.node(node.children[i+size-1], false)
	}
	w.write(brackets[1:])
}

func isSimpleKey(key *yamlNode) bool {
	return len(key.text) <= 128 && !strings.ContainsAny(key.text, "\n\r")
}

func isYAMLPrintable(char rune) bool {
	return char == '\n' || ' ' <= char && char <= '~' || 0xa0 <= char && char <= 0xfffd && char != 0xfeff
}

func (w *yamlWriter) canBePlain(text string) bool {
	if strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...") || strings.ContainsAny(text[:1], " #,[]{}&*!|>'\"%@`") {
		return false
	}
	spaced := text + " "
	if strings.HasPrefix(spaced, "- ") || strings.HasPrefix(spaced, "? ") || strings.Contains(spaced, ": ") || strings.Contains(text, " #") {
		return false
	}
	return !strings.HasSuffix(text, " ") && !strings.Contains(text, "\n") && (!w.inFlow || !strings.ContainsAny(text, ",?[]{}:"))
}

func (w *yamlWriter) scalar(node *yamlNode, folds bool) {
	text := node.text
	switch {
	case strings.ContainsFunc(text, func(char rune) bool { return !isYAMLPrintable(char) }) || strings.Contains(text, " \n") || strings.Contains(text, "\n "):
		w.doubleQuoted(text, folds)
	case node.mustQuote || !w.canBePlain(text):
		w.word("'")
		w.folded(strings.ReplaceAll(text, "'", "''"), folds)
		w.write("'")
	default:
		w.word("")
		w.folded(text, folds)
	}
}

// canFoldAt tells whether a line may end at this character.
func (w *yamlWriter) canFoldAt(text string, at int) bool {
	return text[at] == ' ' && w.column > w.width && at > 0 && at < len(text)-1 && text[at-1] != ' '
}

func (w *yamlWriter) folded(text string, folds bool) {
	for at, char := range text {
		switch {
		case folds && w.canFoldAt(text, at) && text[at+1] != ' ':
			w.toMargin()
		case char == '\n':
			if at == 0 || text[at-1] != '\n' {
				w.breakLine() // a single line break would be read as a space
			}
			w.breakLine()
			if !strings.HasPrefix(text[at+1:], "\n") {
				w.toMargin()
			}
		default:
			w.write(string(char))
		}
	}
}

func (w *yamlWriter) doubleQuoted(text string, folds bool) {
	w.word(`"`)
	for at, char := range text {
		switch known := strings.IndexRune("\x00\a\b\t\n\v\f\r\x1b\"\\", char); {
		case known >= 0:
			w.write(`\` + `0abtnvfre"\`[known:known+1])
		case folds && w.canFoldAt(text, at):
			w.toMargin()
			if text[at+1] == ' ' {
				w.write(`\`)
			}
		case isYAMLPrintable(char):
			w.write(string(char))
		case char <= 0xff:
			w.write(fmt.Sprintf(`\x%02X`, char))
		case char <= 0xffff:
			w.write(fmt.Sprintf(`\u%04X`, char))
		default:
			w.write(fmt.Sprintf(`\U%08X`, char))
		}
	}
	w.write(`"`)
}
