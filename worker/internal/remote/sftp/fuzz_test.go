package sftp

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func FuzzReply(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x0a\x67\x00\x00\x00\x07\x00\x00\x00\x01a"))
	f.Add([]byte("\x00\x00\x00\x09\x65\x00\x00\x00\x07\x00\x00\x00\x02"))
	f.Add(append([]byte("\x00\x00\x00\x25\x69\x00\x00\x00\x07\x00\x00\x00\x0f"), make([]byte, 28)...))
	f.Fuzz(func(t *testing.T, stream []byte) {
		packet, err := readPacket(bytes.NewReader(stream))
		var reply Reply
		if err != nil || !reply.decode(packet, 7) || packet[0] == replyVersion {
			return
		}
		if binary.BigEndian.Uint32(packet[1:]) != 7 || !bytes.Contains(packet, reply.data) {
			t.Fatalf("%x passes for the reply %+v to request 7", packet, reply)
		}
	})
}
