// Package sshkey reads the lines of authorized_keys files. It reads them as sshd does, where x/crypto/ssh
// refuses the key types that it does not know and accepts options that sshd would not.
package sshkey

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// Key is one line of an authorized_keys file.
type Key struct {
	// Line is the whole, with its comment.
	Line    string
	Options string
	// Fingerprint is as ssh-keygen -l prints it. It is empty if the line has no key.
	Fingerprint string

	blob []byte
}

// ByteOrderMark is text like any other to sshd, so a key that follows it does not work.
const ByteOrderMark = "\uFEFF"

// IsKeyLine reports whether sshd would look for a key in a line: it is neither blank nor a comment.
func IsKeyLine(line string) bool {
	line = strings.TrimSpace(strings.TrimPrefix(line, ByteOrderMark))
	return line != "" && line[0] != '#'
}

// Parse reads a line as sshd does: as a key, or failing that as options and a key.
// It knows no list of key types, so it also reads those that are yet to come.
// A ByteOrderMark counts among the options, so that its line agrees with none that works.
func Parse(line string) Key {
	key := Key{Line: line}
	if !IsKeyLine(line) {
		return key
	}
	line, marked := strings.CutPrefix(line, ByteOrderMark)
	line = strings.TrimLeft(line, " \t")
	if key.blob = keyBlob(line); key.blob == nil {
		end := endOfOptions(line)
		key.Options, key.blob = line[:end], keyBlob(line[end:])
	}
	if marked {
		key.Options = ByteOrderMark + key.Options
	}
	if key.blob != nil {
		sum := sha256.Sum256(key.blob)
		key.Fingerprint = "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
	}
	return key
}

func endOfOptions(line string) int {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch {
		case strings.HasPrefix(line[i:], `\"`):
			i++
		case line[i] == '"':
			quoted = !quoted
		case !quoted && (line[i] == ' ' || line[i] == '\t'):
			return i
		}
	}
	return len(line)
}

// keyBlob decodes "TYPE BASE64 ...". A key begins with its own type, which tells it from any other two words.
func keyBlob(text string) []byte {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == '\t' || r == '\r' })
	if len(words) < 2 {
		return nil
	}
	keyType := words[0]
	if keyType == "rsa-sha2-256" || keyType == "rsa-sha2-512" {
		keyType = "ssh-rsa"
	}
	blob, err := base64.StdEncoding.DecodeString(words[1])
	if own, _, _ := cutKeyField(blob); err != nil || string(own) != keyType {
		return nil
	}
	return blob
}

func cutKeyField(blob []byte) (first, rest []byte, whole bool) {
	if len(blob) < 4 || int64(binary.BigEndian.Uint32(blob)) > int64(len(blob)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(blob))
	return blob[4:end], blob[end:], true
}

const keyOption = `[A-Za-z][A-Za-z0-9-]*(="(\\"|[^"])*")?`

var keyOptions = regexp.MustCompile(`^(` + keyOption + `(,` + keyOption + `)*)?$`)

var oneKeyOption = regexp.MustCompile(keyOption)

// OptionOutside returns the first option that a list lacks, or "". The list has "=" after the name of one that takes a value.
func (k Key) OptionOutside(known string) string {
	for _, option := range oneKeyOption.FindAllString(k.Options, -1) {
		if name, _, _ := strings.Cut(option, `"`); !slices.Contains(strings.Fields(known), strings.ToLower(name)) {
			return name
		}
	}
	return ""
}

const sshdOptions = `restrict cert-authority pty no-pty user-rc no-user-rc port-forwarding no-port-forwarding agent-forwarding no-agent-forwarding
x11-forwarding no-x11-forwarding touch-required no-touch-required verify-required no-verify-required
command= environment= expiry-time= from= permitlisten= permitopen= principals= tunnel=`

// CheckOptions refuses an option that sshd does not know, which a host's file may well hold.
func CheckOptions(text string) error {
	for _, key := range In(text) {
		if option := key.OptionOutside(sshdOptions); option != "" {
			return fmt.Errorf("has the option %.40q, for which sshd would pass over the key; correct it as in man sshd", option)
		}
	}
	return nil
}

// check finds what would make sshd pass over the line in silence.
func (k Key) check() error {
	keyType, rest, _ := cutKeyField(k.blob)
	switch {
	case k.blob == nil:
		return errors.New(`is not a public key; write "[OPTIONS] TYPE BASE64 [COMMENT]" on one line, with no space between options and every quote closed`)
	case strings.ContainsFunc(k.Line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		return errors.New("holds a control character; end lines with LF or CRLF")
	case !keyOptions.MatchString(k.Options):
		return errors.New(`has malformed options; write them as in restrict,from="10.0.0.0/8", each value in double quotes`)
	case strings.Contains(string(keyType), "-cert-"):
		return errors.New("is a certificate; list the key of its authority, with the option cert-authority")
	}
	for whole := true; whole; {
		if _, rest, whole = cutKeyField(rest); whole && len(rest) == 0 {
			return nil
		}
	}
	return errors.New("holds a key that is cut short or damaged; copy it again")
}

// In reads the lines of a text such as a .pub file, but for blank ones and comments.
func In(texts ...string) (keys []Key) {
	for _, text := range texts {
		for line := range strings.Lines(text) {
			if IsKeyLine(line) {
				keys = append(keys, Parse(strings.TrimSpace(strings.TrimPrefix(line, ByteOrderMark))))
			}
		}
	}
	return keys
}

var privateKeySign = regexp.MustCompile(`(?m)^\s*(-+ ?BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File)`)

// Check accepts a text with one public key or more. Its error never quotes it, as it may be a private key.
func Check(text string) error {
	if err := field.Content(text).Check(); err != nil {
		return err
	}
	keys := In(text)
	switch {
	case privateKeySign.MatchString(text):
		return errors.New("is a private key, which must stay with its owner; give the public one, from the .pub file or ssh-keygen -y")
	case strings.Contains(text, "s\x00s\x00h\x00"):
		return errors.New("is UTF-16; save it as UTF-8")
	case strings.Contains(text, "BEGIN SSH2 PUBLIC KEY") || strings.Contains(text, "-----BEGIN "):
		return errors.New("is not in OpenSSH's format; convert it with ssh-keygen -i")
	case len(keys) == 0:
		return errors.New("holds no key")
	}
	for n, key := range keys {
		if err := key.check(); err != nil && len(keys) > 1 {
			return fmt.Errorf("key %d of %d %w", n+1, len(keys), err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Set has the lines of each key, by fingerprint. A key has several if it is let in under several sets of options.
type Set map[string][]Key

// NewSet groups keys. Of lines that differ only in their comments it keeps the first.
func NewSet(keys []Key) Set {
	set, seen := Set{}, map[[2]string]bool{}
	for _, key := range keys {
		if grant := [2]string{key.Fingerprint, key.Options}; !seen[grant] {
			seen[grant] = true
			set[key.Fingerprint] = append(set[key.Fingerprint], key)
		}
	}
	return set
}

// Agrees reports whether two sets let a key in under the same options.
func (s Set) Agrees(other Set, fingerprint string) bool {
	return slices.EqualFunc(s[fingerprint], other[fingerprint], func(a, b Key) bool { return a.Options == b.Options })
}

// Text is the lines of a key, comments and all.
func (s Set) Text(fingerprint string) string {
	lines := lists.Map(s[fingerprint], func(key Key) string { return strings.TrimSpace(key.Line) })
	return strings.Join(lines, "\n")
}
