package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// Escape spells out every character that a terminal might obey, so that the text stays on one line.
func Escape(text string) string { return escape(text, "", goEscape) }

// EscapeText is Escape that keeps newlines and tabs.
func EscapeText(text string) string { return escape(text, "\n\t", goEscape) }

func escape(text, keep string, spell func(rune) string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		if strconv.IsGraphic(r) || strings.ContainsRune(keep, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(spell(r))
		}
	}
	return safe.String()
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func jsonEscape(r rune) (escaped string) {
	for _, unit := range utf16.Encode([]rune{r}) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}

func writeJSON(out io.Writer, value any) error {
	encoded, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintln(out, escape(string(encoded), "", jsonEscape))
	}
	return err
}

var htmlUnescaper = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// ReadableJSON undoes encoding/json's escapes of <, > and &, which make a command line hard to check.
func ReadableJSON(value []byte) string { return htmlUnescaper.Replace(string(value)) }

// Count is a number and a noun, such as "1 job" or "2 jobs".
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return fmt.Sprint(number, " ", noun)
}

// Time is the local date and time, or a dash for the zero time.
func Time(moment time.Time) string {
	if moment.IsZero() {
		return "-"
	}
	return moment.Local().Format(time.DateTime)
}

// Duration is exact to the millisecond below a minute. Zero is a dash.
func Duration(duration time.Duration) string {
	switch {
	case duration == 0:
		return "-"
	case duration >= time.Minute:
		return duration.Round(time.Second).String()
	}
	return max(duration.Round(time.Millisecond), time.Millisecond).String()
}

// RoughDuration is for a figure that keeps changing.
func RoughDuration(length time.Duration) string {
	switch {
	case length < time.Second:
		return length.Round(time.Millisecond).String()
	case length < 10*time.Second:
		return fmt.Sprintf("%.1fs", length.Seconds())
	}
	return length.Round(time.Second).String()
}
