package jobs

import (
	"bytes"
	"index/suffixarray"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	masked = "****"
	// minPiece is the shortest text that is masked for being part of a secret.
	minPiece = 4
	// minDistinct is the length from which a text is unlikely to turn up by chance.
	minDistinct = 8
)

// A Mask hides what a spec holds secret in the texts that leave a job. The zero Mask hides the logins in URLs.
//
// Programs quote their input in part, so it goes by pieces: see search.secret. Nothing tells
// which part of ordinary content is the secret, and to hide every word would leave no message.
type Mask struct {
	spec    schemas.Spec
	secrecy schemas.Secrecy
}

// MaskOf costs nothing until the mask is used.
func MaskOf(spec schemas.Spec, secrecy schemas.Secrecy) Mask { return Mask{spec, secrecy} }

// Failure masks a job's error, which may be nil. One that holds no secret is returned as it is.
func (m Mask) Failure(err error) error {
	failure := schemas.AsFailure(err)
	if failure == nil {
		return nil
	}
	// The message is in our own words, which short pieces would match by chance.
	hidden := schemas.Failure{Code: failure.Code, Message: m.hide(failure.Message, true), Detail: m.Printed(failure.Detail)}
	if hidden == *failure {
		return err
	}
	return &hidden
}

// Printed masks what a program printed.
func (m Mask) Printed(text string) string { return m.hide(text, false) }

var (
	urlLogin   = regexp.MustCompile(`://([^/\s]+)@`)
	anyURL     = regexp.MustCompile(`\b[A-Za-z][\w+.-]*:/[^\s"'<>]+`)
	assignment = regexp.MustCompile(`=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"';&]+))`)
)

func (m Mask) hide(text string, ours bool) string {
	if text == "" {
		return ""
	}
	s := &search{text: text, index: suffixarray.New([]byte(text)), hidden: make([]bool, len(text)), ours: ours}
	for _, at := range urlLogin.FindAllStringSubmatchIndex(text, -1) {
		s.cover(at[2], at[3])
	}
	if m.spec != nil {
		s.public, _ = schemas.Redact(m.spec, m.secrecy != schemas.KeepClear, nil) // Without it, more is hidden.
		tokens := slices.DeleteFunc(lists.Sorted(words(text)), func(word string) bool { return !looksLikeToken(word) })
		for _, secret := range schemas.SecretsOf(m.spec, m.secrecy) {
			s.secret(secret, tokens)
		}
	}
	return s.result()
}

// A search marks the bytes of a text that are to be hidden.
type search struct {
	text   string
	index  *suffixarray.Index
	hidden []bool
	// public is the part of the spec that anyone may read, so that hiding it would only spoil the message.
	public []byte
	// ours says that the text is a message of our own.
	ours bool
}

// secret marks a secret's lines, the values that it assigns, the parts of its URLs and its
// words that look like tokens. Of one that is write-only it marks every word.
func (s *search) secret(secret schemas.Secret, tokens []string) {
	for line := range strings.Lines(secret.Text) {
		s.piece(strings.TrimSpace(line))
	}
	for _, values := range assignment.FindAllStringSubmatch(secret.Text, -1) {
		s.piece(strings.Join(values[1:], ""))
	}
	for _, address := range anyURL.FindAllString(secret.Text, -1) {
		s.url(address)
	}
	everyWord := secret.WriteOnly && !s.ours
	for field := range strings.FieldsSeq(secret.Text) {
		// A password may have punctuation in it. Paths are no secret.
		if field = strings.Trim(field, `"',;`); everyWord || looksLikeToken(field) && !strings.Contains(field, "/") {
			s.piece(field)
		}
	}
	for _, word := range words(secret.Text) {
		if everyWord || looksLikeToken(word) {
			s.piece(word)
		}
	}
	// A program may also cut a token short, or take it from behind an option such as -p.
	for _, token := range tokens {
		if strings.Contains(secret.Text, token) {
			s.piece(token)
		}
	}
}

// url marks all but the scheme and the host.
func (s *search) url(address string) {
	parsed, err := url.Parse(address)
	if err != nil {
		s.piece(address)
		return
	}
	password, _ := parsed.User.Password()
	if password == "" {
		password = parsed.User.Username() // A token.
	}
	s.spellings(password)
	s.piece(strings.Trim(parsed.EscapedPath(), "/"))
	s.piece(parsed.RawQuery)
	for segment := range strings.SplitSeq(parsed.Path, "/") {
		if len(segment) >= minDistinct {
			s.spellings(segment)
		}
	}
}

func (s *search) spellings(part string) {
	s.piece(part)
	s.piece(url.QueryEscape(part))
	s.piece(url.PathEscape(part))
}

// piece marks each place where the text has it. A short one must stand alone there.
func (s *search) piece(piece string) {
	short := len(piece) < minDistinct && !looksLikeToken(piece)
	if len(piece) < minPiece || len(piece) > len(s.text) || short && s.ours {
		return
	}
	starts := s.index.Lookup([]byte(piece), -1)
	if len(starts) == 0 || bytes.Contains(s.public, []byte(piece)) {
		return
	}
	for _, start := range starts {
		if end := start + len(piece); !short || !s.isAlphanumeric(start-1) && !s.isAlphanumeric(end) {
			s.cover(start, end)
		}
	}
}

func (s *search) isAlphanumeric(at int) bool {
	return at >= 0 && at < len(s.text) && (unicode.IsLetter(rune(s.text[at])) || unicode.IsDigit(rune(s.text[at])))
}

func (s *search) cover(start, end int) {
	for at := start; at < end; at++ {
		s.hidden[at] = true
	}
}

func (s *search) result() string {
	var shown strings.Builder
	for at, hidden := range s.hidden {
		if !hidden {
			shown.WriteByte(s.text[at])
		} else if at == 0 || !s.hidden[at-1] {
			shown.WriteString(masked)
		}
	}
	return shown.String()
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' && r != '+'
	})
}

// looksLikeToken is true of a word that is very long, or mixes letters and digits as few names do.
func looksLikeToken(word string) bool {
	const minMixed, minPlain = 7, 16
	return len(word) >= minPlain || len(word) >= minMixed && strings.ContainsFunc(word, unicode.IsDigit) && strings.ContainsFunc(word, unicode.IsLetter)
}
