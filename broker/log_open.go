package broker

import (
	"context"
	"encoding/json"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// OpenCommands makes the log open commands and output with the keys that a folder has for that, if any.
func (l *Log) OpenCommands(folder keys.Folder) error {
	seeds, err := folder.CommandSeeds()
	if err != nil {
		return err
	}
	ring := make([]*xkey, len(seeds))
	for i, seed := range seeds {
		if ring[i], err = parseXKey([]byte(seed)); err != nil {
			return err
		}
	}
	l.openWith(ring...)
	return nil
}

func (l *Log) openWith(ring ...*xkey) {
	opener := commandOpener{source: l.source, ring: map[string]*xkey{}}
	for _, key := range ring {
		opener.ring[key.public] = key
	}
	l.source = opener
}

// commandOpener is a source whose events look as if their commands and output were in clear, as far as
// it has the keys. The stored message stays as it is, so an export opens nothing.
type commandOpener struct {
	source
	ring map[string]*xkey
}

func (o commandOpener) read(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error {
	return o.source.read(ctx, filter, func(entry Entry) error {
		if entry.Event != nil {
			o.openEvent(entry.Event)
		}
		return each(entry)
	}, caughtUp)
}

func (o commandOpener) openEvent(event *schemas.Event) {
	if title, opened := o.open(event.SealedTitle); opened {
		event.Title, event.SealedTitle = string(title), nil
	}
	if event.Claim != nil {
		o.openClaim(event.Claim)
	}
	if piece := event.Output; piece != nil {
		if text, opened := o.open(piece.SealedText); opened {
			// As in JSON, each byte that is not UTF-8 becomes U+FFFD.
			piece.Text, piece.SealedText = string([]rune(string(text))), nil
		}
	}
}

func (o commandOpener) openClaim(claim *schemas.Claim) {
	encoded, opened := o.open(claim.SealedCommands)
	var spec, commands schemas.Fields
	if !opened || json.Unmarshal(claim.Spec, &spec) != nil || json.Unmarshal(encoded, &commands) != nil {
		return
	}
	claim.Spec, _ = json.Marshal(spec.Amended(commands)) // They were JSON a moment ago.
	claim.SealedCommands = nil
}

func (o commandOpener) open(box *schemas.Sealed) (plain []byte, opened bool) {
	if box == nil || o.ring[box.Sender] == nil {
		return nil, false
	}
	plain, err := o.ring[box.Sender].open(box.Data, box.Sender)
	return plain, err == nil
}
