package keys

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"pgregory.net/rapid"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func sampleLogins(t testing.TB) (logins []Login) {
	for _, name := range []string{"alice", "bob", "provider"} {
		_, key, err := Generate(nkeys.CreateUser)
		must(t, err)
		logins = append(logins, Login{Name: name, Role: Provider, Key: key, Added: now()})
	}
	return logins
}

func TestCopiesAgreeInAnyOrderAndBringNothingBack(t *testing.T) {
	logins := sampleLogins(t)
	moments := rapid.SampledFrom([]time.Time{{}, now().Add(-time.Hour), now().Add(time.Hour)})
	rosters := rapid.Custom(func(t *rapid.T) Roster {
		roster := Roster{}
		for _, login := range rapid.SliceOf(rapid.SampledFrom(logins)).Draw(t, "logins") {
			login.Expires, login.Revoked = moments.Draw(t, "expires"), moments.Draw(t, "revoked")
			roster[login.Key] = login
		}
		return roster
	})
	rapid.Check(t, func(t *rapid.T) {
		copies := rapid.SliceOf(rosters).Draw(t, "copies")
		merged := Roster{}.Merge(copies...)
		shuffled, err := ParseRoster(Roster{}.Merge(rapid.Permutation(copies).Draw(t, "order")...).Encode())
		if err != nil || !bytes.Equal(shuffled.Encode(), merged.Encode()) {
			t.Fatalf("%s\nbecame\n%s\n%v", merged.Encode(), shuffled.Encode(), err)
		}
		for _, login := range logins {
			known := slices.ContainsFunc(copies, func(r Roster) bool { return r[login.Key].Key != "" })
			ended := slices.ContainsFunc(copies, func(r Roster) bool {
				return r[login.Key].IsRevoked() || !r[login.Key].Expires.IsZero() && r[login.Key].Expires.Before(time.Now())
			})
			if _, admitted := merged.At(time.Now()).Admitted(nil)[login.Key]; admitted != (known && !ended) {
				t.Fatalf("%s is admitted: %v, by\n%s", login.Name, admitted, merged.Encode())
			}
		}
	})
}

func sampleRoster(t testing.TB) []byte {
	login := sampleLogins(t)[0]
	login.Revoked = now()
	return Roster{login.Key: login}.Encode()
}

func TestDamagedRosterIsRefused(t *testing.T) {
	whole := string(sampleRoster(t))
	damaged := []string{"{}", "null", whole + whole}
	for old, wrong := range map[string]string{"revoked": "revokes", "provider": "admin", "alice": "worker", `"U`: `"UA`} {
		damaged = append(damaged, strings.Replace(whole, old, wrong, 1))
	}
	for length := range len(whole) - 1 {
		damaged = append(damaged, whole[:length])
	}
	for _, text := range damaged {
		if _, err := ParseRoster([]byte(text)); err == nil {
			t.Errorf("it took %q", text)
		}
	}
	if saved, err := ParseRoster([]byte("\uFEFF\r\n" + strings.ReplaceAll(whole, "\n", "\r\n"))); string(saved.Encode()) != whole {
		t.Errorf("as Windows saves it, it is %v, %v", saved, err)
	}
}

func FuzzParseRoster(f *testing.F) {
	f.Add(sampleRoster(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if roster, err := ParseRoster(data); err == nil {
			if again, err := ParseRoster(roster.Encode()); err != nil || !bytes.Equal(again.Encode(), roster.Encode()) {
				t.Errorf("%q came back as %v, %v", data, again, err)
			}
		}
	})
}

func TestFullRosterFitsInAMessage(t *testing.T) {
	login := sampleLogins(t)[0]
	login.Name, login.Expires, login.Revoked = strings.Repeat("a", 40), now(), now()
	// A reader gets it as base64.
	if size := len(Roster{login.Key: login}.Encode()) * maxLogins * 4 / 3; size > 1<<20 {
		t.Errorf("it takes %d bytes", size)
	}
}

func TestNames(t *testing.T) {
	set := newSet(t)
	for _, name := range []string{"", "Alice", "a@b", "..", "../a", "a/b", "-a", "a b", "a\n", "a\x1b[2J", `a"`, "аlice", "provider", "broker.", "pool", strings.Repeat("a", 41)} {
		if err := set.AddPerson(name, Provider); err == nil {
			t.Errorf("it took %q", name)
		}
	}
	must(t, set.AddPerson("a.b_c-1", Provider))
	_, first, _ := set.Person("a.b_c-1").User()
	expectError(t, set.AddPerson("a.b_c-1", Auditor), "has a key already")
	expectError(t, set.Revoke("a.b"), "nobody is named")
	expectError(t, set.Revoke("Worker"), "keys rotate worker")
	must(t, errors.Join(set.Revoke("A.B_c-1"), set.Revoke("a.b_c-1"), set.AddPerson("a.b_c-1", Auditor)))
	_, second, _ := set.Person("a.b_c-1").User()
	roster, err := set.Roster()
	if admitted := roster.Admitted(nil); len(admitted) != 1 || admitted[second].Role != Auditor || !roster[first].IsRevoked() {
		t.Errorf("a name that was given out again left %s, %v", roster.Encode(), err)
	}
}

func TestPeopleGetOnlyTheirRolesSecrets(t *testing.T) {
	set := newSet(t)
	for role, want := range map[Role]string{Provider: "ca.pem pool.pub user.nk", Worker: "ca.pem pool.xk user.nk", Auditor: "ca.pem user.nk", Broker: "ca.pem user.nk"} {
		must(t, set.AddPerson("a-"+string(role), role))
		entries, _ := os.ReadDir(string(set.Person("a-" + string(role))))
		if !slices.EqualFunc(entries, strings.Fields(want), func(entry os.DirEntry, name string) bool { return entry.Name() == name }) {
			t.Errorf("a %s has %v", role, entries)
		}
	}
	must(t, errors.Join(set.AddPerson("gone", Worker), set.Revoke("gone"), set.RotatePool()))
	seeds, _ := set.Person("a-worker").PoolSeeds()
	public, _ := set.Person("a-provider").PoolPublicKeys()
	if revoked, _ := set.Person("gone").PoolSeeds(); len(seeds) != 2 || len(public) != 2 || len(revoked) != 1 {
		t.Errorf("of two pool keys a worker has %d, a provider %d, and one that was revoked %d", len(seeds), len(public), len(revoked))
	}
}

func TestStaleFolderRetiresNoNewerLogin(t *testing.T) {
	set := newSet(t)
	old, err := os.ReadFile(set.Folder(Worker).UserFile())
	must(t, errors.Join(err, set.Stage(Worker)))
	expectError(t, set.Retire(Worker), "newest login")
	must(t, errors.Join(set.Install(Worker), os.WriteFile(set.Folder(Worker).UserFile(), old, 0o600)))
	expectError(t, set.Retire(Worker), "newest login")
}
