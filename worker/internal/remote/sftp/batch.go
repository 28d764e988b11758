package sftp

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// The requests of protocol version 3, and their flags.
const (
	requestInit     = 1
	requestOpen     = 3
	requestClose    = 4
	requestRead     = 5
	requestWrite    = 6
	requestLstat    = 7
	requestFstat    = 8
	requestSetstat  = 9
	requestFsetstat = 10
	requestOpendir  = 11
	requestRemove   = 13
	requestMkdir    = 14
	requestRmdir    = 15
	requestRealpath = 16
	requestRename   = 18
	requestReadlink = 19
	requestSymlink  = 20
	requestExtended = 200

	extensionRename = "posix-rename@openssh.com"
	extensionSync   = "fsync@openssh.com"
	extensionLink   = "hardlink@openssh.com"

	openRead, openWrite, openAppend, openCreate, openTruncate, openExclusive uint32 = 0x1, 0x2, 0x4, 0x8, 0x10, 0x20
	hasSize, hasOwner, hasMode, hasTimes                                     uint32 = 0x1, 0x2, 0x4, 0x8
)

const (
	// handle is the server's name for the only open file.
	handle = "\x00\x00\x00\x00"
	// piece is the most data in one request that every server accepts.
	piece = 32 << 10
)

// Batch is a list of requests. Each is carried out whatever became of those before it.
type Batch struct {
	requests []byte
	replies  []*Reply
	answered chan struct{}
}

// add appends a request: some strings, then some numbers, then data if it is not nil.
func (b *Batch) add(kind byte, texts []string, numbers []uint32, data []byte) *Reply {
	appendNumber := binary.BigEndian.AppendUint32
	start := len(b.requests)
	if b.requests == nil {
		const usualSize, usualCount = 768, 12 // Growing field by field would copy each batch many times.
		b.requests, b.replies = make([]byte, 0, usualSize+len(data)), make([]*Reply, 0, usualCount)
	}
	packet := append(appendNumber(b.requests, 0), kind)
	if kind != requestInit {
		packet = appendNumber(packet, uint32(len(b.replies)))
	}
	for _, text := range texts {
		packet = append(appendNumber(packet, uint32(len(text))), text...)
	}
	for _, number := range numbers {
		packet = appendNumber(packet, number)
	}
	if data != nil {
		packet = append(appendNumber(packet, uint32(len(data))), data...)
	}
	binary.BigEndian.PutUint32(packet[start:], uint32(len(packet)-start-4))
	reply := &Reply{}
	b.requests, b.replies = packet, append(b.replies, reply)
	return reply
}

func (b *Batch) on(kind byte, name string, numbers ...uint32) *Reply {
	return b.add(kind, []string{name}, numbers, nil)
}

func (b *Batch) extended(texts ...string) *Reply { return b.add(requestExtended, texts, nil, nil) }

func (b *Batch) greet() *Reply { return b.add(requestInit, nil, []uint32{3}, nil) }

// probe asks for a handle and gives it back.
func (b *Batch) probe() *Reply {
	defer b.on(requestClose, handle)
	return b.on(requestOpendir, "/")
}

// Lstat describes a path without following a link in its last element.
func (b *Batch) Lstat(path string) *Reply { return b.on(requestLstat, path) }

// Realpath asks for a path without links, which is then the reply's Name.
func (b *Batch) Realpath(path string) *Reply { return b.on(requestRealpath, path) }

// Mkdir makes a directory.
func (b *Batch) Mkdir(path string, mode uint32) *Reply {
	return b.on(requestMkdir, path, hasMode, mode)
}

// Rmdir removes an empty directory.
func (b *Batch) Rmdir(path string) *Reply { return b.on(requestRmdir, path) }

// Remove deletes a file or a link.
func (b *Batch) Remove(path string) *Reply { return b.on(requestRemove, path) }

// Readlink asks for the target of a link, which is then the reply's Name.
func (b *Batch) Readlink(path string) *Reply { return b.on(requestReadlink, path) }

// Symlink makes a symbolic link where there is nothing. OpenSSH takes the two names in the reverse of the standard's order.
func (b *Batch) Symlink(target, path string) *Reply {
	return b.add(requestSymlink, []string{target, path}, nil, nil)
}

// Link makes a hard link.
func (b *Batch) Link(from, to string) *Reply { return b.extended(extensionLink, from, to) }

// Touch sets a path's times.
func (b *Batch) Touch(path string, to time.Time) *Reply {
	return b.on(requestSetstat, path, hasTimes, uint32(to.Unix()), uint32(to.Unix()))
}

// Rename moves a file to a path where there is nothing.
func (b *Batch) Rename(from, to string) *Reply {
	return b.add(requestRename, []string{from, to}, nil, nil)
}

// Replace is rename(2).
func (b *Batch) Replace(from, to string) *Reply { return b.extended(extensionRename, from, to) }

// Sync flushes a file or directory to disk, if it can be.
func (b *Batch) Sync(path string) {
	b.on(requestOpen, path, openRead, 0)
	b.extended(extensionSync, handle)
	b.on(requestClose, handle)
}

// ReadFile describes and reads a file of a known size. If it has grown, content reports that it is not whole.
func (b *Batch) ReadFile(path string, size int) (stat *Reply, content func() (data []byte, whole bool)) {
	b.on(requestOpen, path, openRead, 0)
	stat = b.on(requestFstat, handle)
	var pieces []*Reply
	for offset := 0; offset < size; offset += piece {
		pieces = append(pieces, b.on(requestRead, handle, 0, uint32(offset), uint32(min(piece, size-offset))))
	}
	end := b.on(requestRead, handle, 0, uint32(size), 1)
	b.on(requestClose, handle)
	return stat, func() ([]byte, bool) {
		data := make([]byte, 0, size)
		for _, reply := range pieces {
			data = append(data, reply.data...)
		}
		return data, len(data) == size && end.status == statusEOF
	}
}

// Appending is the replies to an Append.
type Appending struct {
	Opened        *Reply
	writes, reads []*Reply
	stat          *Reply
}

// Append adds data, unless that is nil, to a private file and flushes it. It then reads from an offset: at least size bytes if there are that many.
func (b *Batch) Append(path string, data []byte, from, size int64) *Appending {
	a := &Appending{}
	if data == nil {
		a.Opened = b.on(requestOpen, path, openRead, 0)
	} else {
		a.Opened = b.on(requestOpen, path, openRead|openWrite|openAppend|openCreate, hasMode, 0o600)
		for part := range slices.Chunk(data, piece) {
			a.writes = append(a.writes, b.add(requestWrite, []string{handle}, []uint32{0, 0}, part))
		}
		a.writes = append(a.writes, b.extended(extensionSync, handle))
	}
	a.stat = b.on(requestFstat, handle)
	for offset := int64(0); offset <= max(size, int64(len(data))); offset += piece {
		a.reads = append(a.reads, b.on(requestRead, handle, 0, uint32(from+offset), piece))
	}
	b.on(requestClose, handle)
	return a
}

// Written reports whether all of the data is on disk.
func (a *Appending) Written() bool { return AllOK(a.writes) }

// Tail returns what was read, and the size that the file had just before.
func (a *Appending) Tail() (data []byte, size int64) {
	for _, read := range a.reads {
		if data = append(data, read.data...); len(read.data) < piece {
			break
		}
	}
	return data, int64(a.stat.Attributes.Size)
}

// Permissions leave what is nil as it is.
type Permissions struct {
	Mode     *uint32
	UID, GID *int64
}

// SetPermissions changes those of what a path leads to.
func (b *Batch) SetPermissions(path string, permissions Permissions) []*Reply {
	return b.permit(requestSetstat, path, permissions)
}

// permit sets the owner first, since changing that clears setuid.
func (b *Batch) permit(kind byte, name string, permissions Permissions) (steps []*Reply) {
	if permissions.UID != nil || permissions.GID != nil {
		steps = append(steps, b.on(kind, name, hasOwner, idOrUnchanged(permissions.UID), idOrUnchanged(permissions.GID)))
	}
	if permissions.Mode != nil {
		steps = append(steps, b.on(kind, name, hasMode, *permissions.Mode))
	}
	return steps
}

// CreateEmpty makes an empty file where there is nothing.
func (b *Batch) CreateEmpty(path string) {
	b.on(requestOpen, path, openWrite|openCreate|openExclusive, hasMode, 0o600)
	b.on(requestClose, handle)
}

// CreateFile makes a new file and flushes it to disk. done reports whether all of that worked.
func (b *Batch) CreateFile(path string, content []byte, permissions Permissions) (done func() bool) {
	return b.writeFile(path, openCreate|openExclusive, content, permissions)
}

// FillFile is CreateFile for a file that exists.
func (b *Batch) FillFile(path string, content []byte, permissions Permissions) (done func() bool) {
	return b.writeFile(path, openTruncate, content, permissions)
}

func (b *Batch) writeFile(path string, flags uint32, content []byte, permissions Permissions) (done func() bool) {
	first := len(b.replies)
	b.on(requestOpen, path, openWrite|flags, hasMode, 0o666)
	for offset := 0; offset < len(content); offset += piece {
		b.add(requestWrite, []string{handle}, []uint32{0, uint32(offset)}, content[offset:min(offset+piece, len(content))])
	}
	b.permit(requestFsetstat, handle, permissions)
	b.extended(extensionSync, handle)
	b.on(requestClose, handle)
	steps := b.replies[first:]
	return func() bool { return AllOK(steps) }
}

func idOrUnchanged(id *int64) uint32 {
	if id == nil {
		return math.MaxUint32
	}
	return uint32(*id)
}
