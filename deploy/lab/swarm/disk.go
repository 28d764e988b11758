package swarm

import (
	"path"
	"strings"
	"sync"
	"time"
)

const (
	typeBits      = 0o170000
	typeRegular   = 0o100000
	typeDirectory = 0o040000
	umask         = 0o022
)

// disk is a tree of files. Its user holds mu.
type disk struct {
	mu   sync.Mutex
	root *node
}

// node is a file, or a directory if it has a map of children.
type node struct {
	mode, uid, gid, modified uint32
	content                  []byte
	children                 map[string]*node
}

func newNode(mode uint32) *node {
	n := &node{mode: mode &^ umask, modified: uint32(time.Now().Unix())}
	if mode&typeBits == typeDirectory {
		n.children = map[string]*node{}
	}
	return n
}

func newDisk() *disk {
	d := &disk{root: newNode(typeDirectory | 0o755)}
	for _, dir := range []string{Dir, "/var", "/var/lib"} {
		d.add(dir, newNode(typeDirectory|0o755))
	}
	return d
}

// find returns nil for a path that leads nowhere.
func (d *disk) find(file string) *node {
	at := d.root
	for name := range strings.SplitSeq(file, "/") {
		if name != "" && at != nil {
			at = at.children[name]
		}
	}
	return at
}

// place returns the entries of file's directory, or nil if there is none, and its name among them.
func (d *disk) place(file string) (entries map[string]*node, name string) {
	dir, name := path.Split(file)
	if parent := d.find(dir); parent != nil {
		entries = parent.children
	}
	return entries, name
}

func (d *disk) add(file string, n *node) status {
	switch entries, name := d.place(file); {
	case entries == nil:
		return statusMissing
	case entries[name] != nil:
		return statusFailure
	default:
		entries[name] = n
		return statusOK
	}
}

// remove takes away a file or an empty directory, whichever fileType says.
func (d *disk) remove(file string, fileType uint32) status {
	switch entries, name := d.place(file); {
	case entries[name] == nil:
		return statusMissing
	case entries[name].mode&typeBits != fileType || len(entries[name].children) > 0:
		return statusFailure
	default:
		delete(entries, name)
		return statusOK
	}
}

func (d *disk) rename(from, to string, replace bool) status {
	entries, name := d.place(from)
	moved := entries[name]
	if moved == nil {
		return statusMissing
	}
	if replace {
		d.remove(to, moved.mode&typeBits) // If something stays, add fails.
	}
	added := d.add(to, moved)
	if added == statusOK {
		delete(entries, name)
	}
	return added
}

func (d *disk) list() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := map[string]string{}
	d.find(Dir).list(Dir+"/", files)
	return files
}

func (n *node) list(prefix string, files map[string]string) {
	for name, child := range n.children {
		if child.children != nil {
			name += "/"
		}
		files[prefix+name] = string(child.content)
		child.list(prefix+name, files)
	}
}
