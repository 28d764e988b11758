package sshconn

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"terraform.local/tfsystem/schemas"
)

// fallbackTTL is how long a login is preferred after others have failed. Then the first has its turn again,
// since it may work by now. One refusal in that time is below what sshd or fail2ban punish.
const fallbackTTL = 10 * time.Minute

// fallbackMemory has the login that last worked, for the routes on which another was refused first.
// Each refusal counts toward a ban of this machine, and every plan and apply is a new process.
type fallbackMemory struct {
	// dir may be empty. Whatever fails there costs only a refusal.
	dir string

	mu     sync.Mutex
	worked map[string]workingLogin
}

type workingLogin struct {
	index int
	since time.Time
}

func (w workingLogin) expired() bool { return time.Since(w.since) > fallbackTTL }

// nameOf leaves out the credentials, so that it can name a file.
func nameOf(r *route) string {
	var text []byte
	for _, l := range r.logins {
		text = fmt.Appendln(text, l.User, l.Trust.Address())
	}
	return schemas.Digest(text)[:32]
}

// order lists the indexes of a route's logins as they are to be tried.
func (m *fallbackMemory) order(r *route) []int {
	order := []int{0}
	if len(r.logins) == 1 {
		return order
	}
	if last := m.recall(nameOf(r)); !last.expired() && last.index > 0 && last.index < len(r.logins) {
		order[0] = last.index
	}
	for i := range r.logins {
		if !slices.Contains(order, i) {
			order = append(order, i)
		}
	}
	return order
}

func (m *fallbackMemory) recall(name string) workingLogin {
	if m.dir == "" {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.worked[name]
	}
	file := filepath.Join(m.dir, name)
	info, err := os.Stat(file)
	if err != nil {
		return workingLogin{}
	}
	text, _ := os.ReadFile(file)
	index, _ := strconv.Atoi(string(text))
	return workingLogin{index, info.ModTime()}
}

func (m *fallbackMemory) remember(r *route, index int) {
	if m.dir != "" {
		_ = os.MkdirAll(m.dir, 0o700)
		_ = os.WriteFile(filepath.Join(m.dir, nameOf(r)), []byte(strconv.Itoa(index)), 0o600)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.worked == nil {
		m.worked = map[string]workingLogin{}
	}
	m.worked[nameOf(r)] = workingLogin{index, time.Now()}
}

// forget drops from memory what has expired.
func (m *fallbackMemory) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.worked, func(_ string, w workingLogin) bool { return w.expired() })
}
