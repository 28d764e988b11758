package sftp

import (
	"bytes"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// The replies of protocol version 3, and the statuses that can be told apart.
const (
	replyVersion    = 2
	replyStatus     = 101
	replyHandle     = 102
	replyData       = 103
	replyName       = 104
	replyAttributes = 105

	statusOK      = 0
	statusEOF     = 1
	statusMissing = 2
)

// Reply is the answer to one request, once its batch is done.
type Reply struct {
	Attributes Attributes

	status uint32
	data   []byte
}

// Attributes describe a file. Mode includes the bits of its type.
type Attributes struct {
	Size                     uint64
	UID, GID, Mode, Modified uint32
}

// OK reports whether the request succeeded. The protocol hardly says why one did not.
func (r *Reply) OK() bool { return r.status == statusOK }

// AllOK reports whether every request did.
func AllOK(replies []*Reply) bool {
	return !slices.ContainsFunc(replies, func(r *Reply) bool { return !r.OK() })
}

// Missing reports whether the path leads nowhere.
func (r *Reply) Missing() bool { return r.status == statusMissing }

// Name answers Realpath and Readlink.
func (r *Reply) Name() string { return string(r.data) }

func (r *Reply) offers(extension string) bool { return bytes.Contains(r.data, []byte(extension)) }

// decode reports whether packet is a well-formed reply to the request with the given id.
func (r *Reply) decode(packet cryptobyte.String, id uint32) bool {
	var kind uint8
	var number uint32
	if !packet.ReadUint8(&kind) || !packet.ReadUint32(&number) {
		return false
	}
	switch {
	case kind == replyVersion:
		r.data = packet
		return true
	case number != id:
		return false
	case kind == replyStatus:
		return packet.ReadUint32(&r.status)
	case kind == replyName:
		return packet.Skip(4) && packet.ReadUint32(&number) && packet.ReadBytes(&r.data, int(number))
	case kind == replyHandle, kind == replyData:
		return packet.ReadUint32(&number) && packet.ReadBytes(&r.data, int(number))
	}
	const all = hasSize | hasOwner | hasMode | hasTimes
	a := &r.Attributes
	return kind == replyAttributes && packet.ReadUint32(&number) && number&all == all &&
		packet.ReadUint64(&a.Size) && packet.ReadUint32(&a.UID) && packet.ReadUint32(&a.GID) &&
		packet.ReadUint32(&a.Mode) && packet.Skip(4) && packet.ReadUint32(&a.Modified)
}
