package history

import (
	"encoding/json"

	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// OpenCommands makes the log open commands and output with the keys that a folder has for that, if any.
func (l *Log) OpenCommands(folder keys.Folder) error {
	seeds, err := folder.CommandSeeds()
	if err != nil {
		return err
	}
	poolSeeds, _ := folder.PoolSeeds() // They open reasons. Only a worker's folder has them.
	l.commandKeys = map[string]*seal.Key{}
	for _, seed := range append(seeds, poolSeeds...) {
		key, err := seal.ParseKey(seed)
		if err != nil {
			return err
		}
		l.commandKeys[key.Public] = key
	}
	return nil
}

// openEvent puts commands and output in clear, as far as the log has the keys. The stored message stays as it is, so an export opens nothing.
func (l *Log) openEvent(event *schemas.Event) {
	if title, opened := l.open(event.SealedTitle); opened {
		event.Title, event.SealedTitle = string(title), nil
	}
	if event.Claim != nil {
		l.openClaim(event.Claim)
	}
	if outcome := event.Outcome; outcome != nil {
		if reason, opened := l.open(outcome.SealedReason); opened {
			outcome.Reason, outcome.SealedReason = string(reason), nil
		}
	}
	if piece := event.Output; piece != nil {
		if text, opened := l.open(piece.SealedText); opened {
			// As in JSON, each byte that is not UTF-8 becomes U+FFFD.
			piece.Text, piece.SealedText = string([]rune(string(text))), nil
		}
	}
}

func (l *Log) openClaim(claim *schemas.Claim) {
	encoded, opened := l.open(claim.SealedCommands)
	var spec, commands schemas.Fields
	if !opened || json.Unmarshal(claim.Spec, &spec) != nil || json.Unmarshal(encoded, &commands) != nil {
		return
	}
	claim.Spec, _ = json.Marshal(spec.Amended(commands)) // They were JSON a moment ago.
	claim.SealedCommands = nil
}

func (l *Log) open(box *schemas.Sealed) (plain []byte, opened bool) {
	if box == nil || l.commandKeys[box.Sender] == nil {
		return nil, false
	}
	plain, err := l.commandKeys[box.Sender].Open(box.Data, box.Sender)
	return plain, err == nil
}
