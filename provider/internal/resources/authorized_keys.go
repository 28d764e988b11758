package resources

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/sshkey"
)

type authorizedKeys struct {
	declare.Base[kinds.AuthorizedKeys, kinds.AuthorizedKeysState, keysMemo]
}

// keysMemo has the fingerprints of the last apply's keys.
type keysMemo struct {
	Listed []string `json:"listed,omitempty"`
	// Lines is a digest of each one's lines, in the same order.
	Lines []string `json:"lines,omitempty"`
	// Banned says that they were to be absent.
	Banned bool `json:"banned,omitempty"`
}

func memoOfKeys(texts []string) (memo keysMemo) {
	keys := sshkey.NewSet(sshkey.In(texts...))
	for _, fingerprint := range slices.Sorted(maps.Keys(keys)) {
		memo.Listed = append(memo.Listed, fingerprint)
		memo.Lines = append(memo.Lines, schemas.Digest([]byte(keys.Text(fingerprint)))[:8])
	}
	return memo
}

// edited lists the keys that were applied before, and not with the lines that they have next.
func (m keysMemo) edited(next keysMemo) (fingerprints []string) {
	for i, fingerprint := range m.Listed {
		if at, stays := slices.BinarySearch(next.Listed, fingerprint); stays && (i >= len(m.Lines) || m.Lines[i] != next.Lines[at]) {
			fingerprints = append(fingerprints, fingerprint)
		}
	}
	return fingerprints
}

func (a *authorizedKeys) Identity() []string {
	spec, _ := a.Base.ToSpec(lifecycle.On[keysMemo]{})
	return []string{strings.Join(spec.Fingerprints(), " ") + string(spec.Path)}
}

func (a *authorizedKeys) ToSpec(on lifecycle.On[keysMemo]) (kinds.AuthorizedKeys, lifecycle.Need) {
	spec, need := a.Base.ToSpec(on)
	if on.Purpose == lifecycle.Apply {
		spec.Former = on.Memo.Listed
		if !on.Memo.Banned {
			spec.Dropped = lists.Without(on.Memo.Listed, spec.Fingerprints())
			spec.Relabeled = on.Memo.edited(memoOfKeys(spec.Keys))
		}
	}
	return spec, need
}

func (*authorizedKeys) Remember(on lifecycle.On[keysMemo], done lifecycle.Done[kinds.AuthorizedKeys, kinds.AuthorizedKeysState]) keysMemo {
	switch {
	case done.Failed:
		return on.Memo
	case done.Spec.AsFound:
		return memoOfKeys(configurable(done.After.Keys()))
	}
	memo := memoOfKeys(done.Spec.Keys)
	memo.Banned = done.Spec.Ensure == schemas.Absent
	return memo
}

// configurable picks the lines that could be written in keys.
func configurable(keys []sshkey.Key) (lines []string) {
	for _, key := range keys {
		if line := strings.TrimSpace(key.Line); declare.IsText(line) && sshkey.Check(line) == nil && !strings.HasPrefix(line, sshkey.ByteOrderMark) {
			lines = append(lines, line)
		}
	}
	return lines
}

// FromState keeps each element that the host agrees with as it was written.
func (a *authorizedKeys) FromState(_ lifecycle.On[keysMemo], found kinds.AuthorizedKeysState) {
	if found.Obstacle != "" || a.IsAbsent() && len(found.Lines) == 0 {
		return
	}
	a.Spec.Ensure = schemas.Present
	wanted, held := sshkey.NewSet(sshkey.In(a.Spec.Keys...)), sshkey.NewSet(found.Keys())
	elements, shown := []string{}, map[string]bool{}
	show := func(keys []sshkey.Key) {
		for _, key := range keys {
			if !shown[key.Fingerprint] {
				elements, shown[key.Fingerprint] = append(elements, configurable(held[key.Fingerprint])...), true
			}
		}
	}
	for _, element := range a.Spec.Keys {
		keys := sshkey.In(element)
		if slices.ContainsFunc(keys, func(key sshkey.Key) bool { return !wanted.Agrees(held, key.Fingerprint) }) {
			show(keys)
			continue
		}
		elements = append(elements, element)
		for _, key := range keys {
			shown[key.Fingerprint] = true
		}
	}
	show(found.Keys())
	a.Spec.Keys = elements
}
