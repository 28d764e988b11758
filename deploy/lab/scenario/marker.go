package scenario

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// minMarker keeps a marker's encodings from turning up by chance.
const minMarker = 8

// FindMarker lists the files under paths that hold marker: raw, in hex, or in base64 at any
// alignment. A path with no file under it is an error, as searching it would prove nothing.
func FindMarker(marker string, paths ...string) ([]string, error) {
	if len(marker) < minMarker {
		return nil, fmt.Errorf("a marker needs at least %d bytes", minMarker)
	}
	forms := encodings(marker)
	var found []string
	for _, root := range paths {
		searched := false
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			searched = true
			content, err := os.ReadFile(path)
			for _, form := range forms {
				if bytes.Contains(content, []byte(form)) {
					found = append(found, path)
					break
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if !searched {
			return nil, fmt.Errorf("no files under %s", root)
		}
	}
	return found, nil
}

func encodings(marker string) []string {
	inHex := hex.EncodeToString([]byte(marker))
	forms := []string{marker, inHex, strings.ToUpper(inHex)}
	for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for offset := range 3 {
			// Keep only the digits whose six bits all come from the marker.
			digits := alphabet.EncodeToString(append(make([]byte, offset), marker...))
			forms = append(forms, digits[(offset*8+5)/6:(offset+len(marker))*8/6])
		}
	}
	return forms
}
