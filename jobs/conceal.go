package jobs

import (
	"bytes"
	"net/url"
	"regexp"
)

var credentialsInURL = regexp.MustCompile(`://[^/\s]+@`)

// Conceal masks credentials in what a program printed: in any URL, and those of ownURL wherever they stand.
func Conceal(printed []byte, ownURL string) []byte {
	printed = credentialsInURL.ReplaceAll(printed, []byte("://****@"))
	address, err := url.Parse(ownURL)
	if err != nil {
		return printed
	}
	secret, _ := address.User.Password()
	if secret == "" {
		secret = address.User.Username() // A token.
	}
	if secret == "" {
		return printed
	}
	for _, spelling := range []string{url.QueryEscape(secret), url.PathEscape(secret), secret} {
		printed = bytes.ReplaceAll(printed, []byte(spelling), []byte("****"))
	}
	return printed
}
