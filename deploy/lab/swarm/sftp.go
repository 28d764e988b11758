package swarm

import (
	"bufio"
	"encoding/binary"
	"io"
)

// The packets of SFTP version 3 that are simulated, and their flags.
const (
	requestInit, requestOpen, requestClose, requestRead, requestWrite  = 1, 3, 4, 5, 6
	requestLstat, requestFstat, requestSetstat, requestFsetstat        = 7, 8, 9, 10
	requestOpendir, requestRemove, requestMkdir, requestRmdir          = 11, 13, 14, 15
	requestRealpath, requestStat, requestRename, requestExtended       = 16, 17, 18, 200
	replyName                                                          = 104
	replyVersion, replyStatus, replyHandle, replyData, replyAttributes = 2, 101, 102, 103, 105

	openAppend, openCreate               = 0x4, 0x8
	hasSize, hasOwner, hasMode, hasTimes = 0x1, 0x2, 0x4, 0x8

	extensionRename, extensionSync = "posix-rename@openssh.com", "fsync@openssh.com"

	// maxSize bounds a packet and a file.
	maxSize = 256 << 10
)

type status uint32

const statusOK, statusEOF, statusMissing, statusFailure, statusUnsupported status = 0, 1, 2, 4, 8

// sftpSession works in order and reuses its handle, as OpenSSH's server does. It has only that one.
type sftpSession struct {
	disk    *disk
	open    *node
	appends bool
	request fields
	id      uint32
	replies []byte
}

func serveSFTP(d *disk, input *bufio.Reader, output io.Writer) {
	s := &sftpSession{disk: d}
	for {
		var size uint32
		if binary.Read(input, binary.BigEndian, &size) != nil || size == 0 || size > maxSize {
			return
		}
		packet := make([]byte, size)
		if _, err := io.ReadFull(input, packet); err != nil {
			return
		}
		s.request = packet[1:]
		s.id = s.request.number()
		d.mu.Lock()
		s.answer(packet[0])
		d.mu.Unlock()
		if input.Buffered() == 0 {
			_, _ = output.Write(s.replies) // A broken connection also ends the reads.
			s.replies = s.replies[:0]
		}
	}
}

func (s *sftpSession) answer(kind byte) {
	name := s.request.text()
	switch kind {
	case requestInit:
		s.id = 3 // The version stands where an id would.
		s.reply(replyVersion, nil, extensionRename, "1", extensionSync, "1")
	case requestOpen, requestOpendir:
		s.openFile(name)
	case requestLstat, requestStat:
		s.describe(s.disk.find(name))
	case requestRealpath: // There are no links.
		s.reply(replyName, []uint32{1}, name, name, "")
	case requestSetstat:
		s.report(s.setAttributes(s.disk.find(name)))
	case requestMkdir:
		dir := newNode(typeDirectory | 0o777)
		s.setAttributes(dir)
		s.report(s.disk.add(name, dir))
	case requestRmdir:
		s.report(s.disk.remove(name, typeDirectory))
	case requestRemove:
		s.report(s.disk.remove(name, typeRegular))
	case requestRename:
		s.report(s.disk.rename(name, s.request.text(), false))
	case requestExtended:
		s.report(s.extension(name))
	default:
		s.useHandle(kind)
	}
}

func (s *sftpSession) useHandle(kind byte) {
	switch file := s.open; {
	case file == nil:
		s.report(statusFailure)
	case kind == requestClose:
		s.open = nil
		s.report(statusOK)
	case kind == requestFstat:
		s.describe(file)
	case kind == requestFsetstat:
		s.report(s.setAttributes(file))
	case kind == requestRead:
		if rest := file.content[min(s.request.offset(), len(file.content)):]; len(rest) > 0 {
			s.reply(replyData, nil, string(rest[:min(len(rest), int(s.request.number()))]))
		} else {
			s.report(statusEOF)
		}
	case kind == requestWrite && (s.request.offset() == len(file.content) || s.appends) && len(file.content) < maxSize:
		file.content = append(file.content, s.request.text()...)
		s.report(statusOK)
	default:
		s.report(statusUnsupported)
	}
}

func (s *sftpSession) extension(name string) status {
	switch {
	case name == extensionRename:
		return s.disk.rename(s.request.text(), s.request.text(), true)
	case name == extensionSync && s.open != nil:
		return statusOK
	}
	return statusUnsupported
}

// openFile takes every creation for an exclusive one, unless it appends.
func (s *sftpSession) openFile(name string) {
	file, outcome := s.disk.find(name), statusOK
	flags := s.request.number()
	switch s.appends = flags&openAppend != 0; {
	case s.open != nil:
		outcome = statusFailure
	case flags&openCreate != 0 && (file == nil || !s.appends):
		file = newNode(typeRegular | 0o666)
		s.setAttributes(file)
		file.mode &^= umask
		outcome = s.disk.add(name, file)
	case file == nil:
		outcome = statusMissing
	}
	if outcome != statusOK {
		s.report(outcome)
		return
	}
	s.open = file
	s.reply(replyHandle, nil, "\x00\x00\x00\x00")
}

func (s *sftpSession) setAttributes(n *node) status {
	has := s.request.number()
	if n == nil {
		return statusMissing
	}
	if has&hasSize != 0 {
		return statusUnsupported
	}
	if has&hasOwner != 0 {
		for _, id := range []*uint32{&n.uid, &n.gid} {
			if wanted := s.request.number(); int32(wanted) != -1 {
				*id = wanted
			}
		}
	}
	if has&hasMode != 0 {
		n.mode = n.mode&typeBits | s.request.number()&^typeBits
	}
	if has&hasTimes != 0 {
		_, n.modified = s.request.number(), s.request.number()
	}
	return statusOK
}

func (s *sftpSession) describe(n *node) {
	if n == nil {
		s.report(statusMissing)
		return
	}
	const all = hasSize | hasOwner | hasMode | hasTimes
	s.reply(replyAttributes, []uint32{all, 0, uint32(len(n.content)), n.uid, n.gid, n.mode, n.modified, n.modified})
}

func (s *sftpSession) report(outcome status) { s.reply(replyStatus, []uint32{uint32(outcome)}, "", "") }

func (s *sftpSession) reply(kind byte, numbers []uint32, texts ...string) {
	start := len(s.replies)
	packet := binary.BigEndian.AppendUint32(append(s.replies, 0, 0, 0, 0, kind), s.id)
	for _, number := range numbers {
		packet = binary.BigEndian.AppendUint32(packet, number)
	}
	for _, text := range texts {
		packet = append(binary.BigEndian.AppendUint32(packet, uint32(len(text))), text...)
	}
	binary.BigEndian.PutUint32(packet[start:], uint32(len(packet)-start-4))
	s.replies = packet
}

// fields is the unread part of a request. What it lacks reads as zero.
type fields []byte

func (f *fields) take(size int) []byte {
	taken := (*f)[:min(size, len(*f))]
	*f = (*f)[len(taken):]
	return taken
}

func (f *fields) number() uint32 {
	var number [4]byte
	copy(number[:], f.take(4))
	return binary.BigEndian.Uint32(number[:])
}

func (f *fields) offset() int {
	f.take(4) // No file here needs the upper half.
	return int(f.number())
}

func (f *fields) text() string { return string(f.take(int(f.number()))) }
