package privatestate

import (
	"context"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/schemas"
)

type stored map[string][]byte

func (s stored) GetKey(_ context.Context, key string) ([]byte, diag.Diagnostics) { return s[key], nil }

func (s stored) SetKey(_ context.Context, key string, value []byte) diag.Diagnostics {
	s[key] = value
	return nil
}

func isObject(memo json.RawMessage) error {
	if memo == nil {
		return nil
	}
	return json.Unmarshal(memo, &struct{}{})
}

// Users' states hold these forms, so every later release must read them.
const (
	plainV1 = `{"version":1,"salt":"SALT","generation":3,"importing":true,"as_imported":true,"hosts":{"web1":{` +
		`"machine":{"address":"192.0.2.1:22","host_key":"ssh-ed25519 SHA256:x"},"address":"192.0.2.1","instance_id":"i-1",` +
		`"memo":{"owned":true},"stamp":2,"drift":["content"],"problem":{"code":"unreachable","message":"no answer"},` +
		`"owed":"new machine","dropped":true}}}`
	packedV1 = `{"version":1,"packed":"` +
		`H4sIAAAAAAAAA22PwU7DMBBEfyWasxsRoyDVt944cCs3hCI3WRKLeh15XQKq8u/YrcKJk62ZfTuzV3xRFBcYplEQe04wOB5eXqEwElO06WY+Kj` +
		`g/h5gcjzApXkjBSnfXaNikKUgSmCsWOjXl9bafHFP52mGIJNlFs9f1Q63rxmiNO9R90k92RKYdDbptm311fD7o9sl8Y1X/sRl0LMlyT53LBeB2` +
		`RfPkQ0kLC2+1Mp/n/AyjFYboPvKNb+gDJ+KEd4U5htOZfMH6MOSyuHCk3Nxm+bZTxI5F51BZloViKRWWkgCmpdrOLPvDPP8lr+svEu1OrmEBAA` +
		`A="}`
	plainV2 = `{"version":2,"salt":"SALT","generation":3,"importing":true,"as_imported":true,"hosts":{"web1":{"route":{` +
		`"machine":{"address":"192.0.2.1:22","host_key":"ssh-ed25519 SHA256:x"},"address":"192.0.2.1","instance_id":"i-1"},` +
		`"memo":{"owned":true},"inherited":{"owned":true},"stamp":2,"phase":"dropped, not undone yet","trace":"unlisted",` +
		`"sight":{"drift":["content"],"problem":{"code":"unreachable","message":"no answer"}}}}}`
)

func TestStoredStates(t *testing.T) {
	want := &State{
		header: header{Version: 2, ID: "SALT", Generation: 3, Importing: true, AsImported: true},
		Hosts: map[string]*hoststate.Host{"web1": {
			Route: hoststate.Route{
				Machine: schemas.Machine{Address: "192.0.2.1:22", HostKey: "ssh-ed25519 SHA256:x"}, Address: "192.0.2.1", InstanceID: "i-1",
			},
			Memo: json.RawMessage(`{"owned":true}`), LegacyMemo: json.RawMessage(`{"owned":true}`), Stamp: 2,
			Phase: hoststate.Dropped, Record: hoststate.Unlisted,
			Observed: hoststate.Observation{Drift: []schemas.Drift{"content"}, Problem: schemas.Failf(schemas.CodeUnreachable, "no answer")},
		}},
	}
	for _, form := range []string{plainV1, packedV1, plainV2} {
		if got, err := Load(t.Context(), stored{"ledger": []byte(form)}, isObject); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", form, got, err)
		}
	}
	want.Hosts["web1"].Observed.Problem.Detail = "may quote content, so is not stored"
	private := stored{}
	if diagnostics := want.Save(t.Context(), private); diagnostics.HasError() || string(private["ledger"]) != plainV2 {
		t.Errorf("saved as %s, %v", private["ledger"], diagnostics)
	}
}

func TestRoundTrip(t *testing.T) {
	for _, size := range []int{0, maxPlainHosts, maxPlainHosts + 1, 1000} {
		want, private := New(), stored{}
		for n := range size {
			want.Hosts[strconv.Itoa(n)] = &hoststate.Host{}
		}
		diagnostics := want.Save(t.Context(), private)
		if got, err := Load(t.Context(), private, isObject); diagnostics.HasError() || err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%d hosts came back as %+v: %v, %v", size, got, diagnostics, err)
		}
		if packed := strings.Contains(string(private[stateKey]), "packed"); packed != (size > maxPlainHosts) {
			t.Errorf("%d hosts: packed is %t", size, packed)
		}
	}
	if got, err := Load(t.Context(), stored{}, isObject); got != nil || err != nil {
		t.Errorf("no private state gave %+v, %v", got, err)
	}
}

func TestUnreadableStates(t *testing.T) {
	var wrongChecksum State
	if err := json.Unmarshal([]byte(packedV1), &wrongChecksum); err != nil {
		t.Fatal(err)
	}
	wrongChecksum.Packed[len(wrongChecksum.Packed)-8]++
	corrupt, _ := json.Marshal(wrongChecksum)
	for form, want := range map[string]string{
		`{"version":3}`:                          "newer release",
		`{"hosts":["reshaped"],"version":3}`:     "newer release",
		plainV1[:50]:                             "damaged",
		`{}`:                                     "damaged",
		`{"version":1,"hosts":null}`:             "damaged",
		`{"version":1,"hosts":{"a":null}}`:       "damaged",
		`{"version":1,"hosts":{"a":{"memo":1}}}`: "damaged",
		`{"version":1,"packed":"AAAA"}`:          "damaged",
		string(corrupt):                          "damaged",
	} {
		if _, err := Load(t.Context(), stored{stateKey: []byte(form)}, isObject); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", form, err, want)
		}
	}
}
