package history

import (
	"encoding/json"

	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// openers are keys, by their public halves. Each opens the boxes that it has sealed to itself.
type openers map[string]*seal.Key

func newOpeners(seeds []string) (openers, error) {
	all := openers{}
	for _, seed := range seeds {
		key, err := seal.ParseKey(seed)
		if err != nil {
			return nil, err
		}
		all[key.Public] = key
	}
	return all, nil
}

func (o openers) open(box *schemas.Sealed) (plain []byte, opened bool) {
	if box == nil || o[box.Sender] == nil {
		return nil, false
	}
	plain, err := o[box.Sender].Open(box.Data, box.Sender)
	return plain, err == nil
}

// OpenCommands makes the log open commands, output and reasons with the keys that a folder has for that, if any.
func (l *Log) OpenCommands(folder keys.Folder) error {
	seeds, err := folder.CommandSeeds()
	if err != nil {
		return err
	}
	if l.commandKeys, err = newOpeners(seeds); err != nil {
		return err
	}
	poolSeeds, _ := folder.PoolSeeds() // Only a worker's folder has them.
	l.poolKeys, err = newOpeners(poolSeeds)
	return err
}

// openEvent puts commands and output in clear, as far as the log has the keys. The stored message stays as it is, so an export opens nothing.
func (l *Log) openEvent(event *schemas.Event) {
	if title, opened := l.commandKeys.open(event.SealedTitle); opened {
		event.Title, event.SealedTitle = string(title), nil
	}
	if event.Claim != nil {
		l.openClaim(event.Claim)
	}
	if outcome := event.Outcome; outcome != nil {
		if reason, opened := l.poolKeys.open(outcome.SealedReason); opened {
			outcome.Reason, outcome.SealedReason = string(reason), nil
		}
	}
	if piece := event.Output; piece != nil {
		if text, opened := l.commandKeys.open(piece.SealedText); opened {
			// As in JSON, each byte that is not UTF-8 becomes U+FFFD.
			piece.Text, piece.SealedText = string([]rune(string(text))), nil
		}
	}
}

func (l *Log) openClaim(claim *schemas.Claim) {
	encoded, opened := l.commandKeys.open(claim.SealedCommands)
	var spec, commands schemas.Fields
	if !opened || json.Unmarshal(claim.Spec, &spec) != nil || json.Unmarshal(encoded, &commands) != nil {
		return
	}
	claim.Spec, _ = json.Marshal(spec.Amended(commands)) // They were JSON a moment ago.
	claim.SealedCommands = nil
}
