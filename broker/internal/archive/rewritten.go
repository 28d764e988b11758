package archive

import (
	"os"
	"path/filepath"
	"time"
)

// lockFile is held while segments are replaced. Its time of modification says when that last happened, which takes no room on a full disk.
const lockFile = "lock"

// Rewritten is when segments were last replaced. It is the Unix epoch if none ever was.
func (a Archive) Rewritten() time.Time {
	info, err := os.Stat(filepath.Join(string(a), lockFile))
	if err != nil {
		return time.Unix(0, 0)
	}
	return info.ModTime()
}

func (a Archive) markRewritten() {
	_ = os.Chtimes(filepath.Join(string(a), lockFile), time.Time{}, time.Now()) // Only a page that is open misses it.
}
