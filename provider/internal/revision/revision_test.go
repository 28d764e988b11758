package revision

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"pgregory.net/rapid"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	m.Run()
}

func numbered(count int) []string {
	hosts := make([]string, count)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("h%02d", i)
	}
	return hosts
}

func stateOf(hosts ...string) *privatestate.State {
	state := privatestate.New()
	for _, name := range hosts {
		state.Hosts[name] = &hoststate.Host{}
	}
	return state
}

func tuple(elements ...tftypes.Value) tftypes.Value {
	of := tftypes.Tuple{ElementTypes: []tftypes.Type{}}
	for _, element := range elements {
		of.ElementTypes = append(of.ElementTypes, element.Type())
	}
	return tftypes.NewValue(of, elements)
}

func objectWith(name string, value tftypes.Value) tftypes.Value {
	return tftypes.NewValue(tftypes.Object{AttributeTypes: map[string]tftypes.Type{name: value.Type()}}, map[string]tftypes.Value{name: value})
}

// withWeb is a provider block that has one group, web.
func withWeb(t *testing.T, members ...string) *settings.Settings {
	t.Helper()
	s, err := settings.Read(objectWith("groups", objectWith("web", tfvalue.List(members))))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// fired lists the members on which a list of triggers fires when it goes from before to after.
func fired(s *settings.Settings, members, before, after []string) []string {
	was, is := Stamper([][]string{before}, members, s), Stamper([][]string{after}, members, s)
	return slices.DeleteFunc(slices.Clone(members), func(host string) bool { return slices.Equal(was(host), is(host)) })
}

func TestRevisionFiresOnJustTheChangedHosts(t *testing.T) {
	hosts := numbered(6)
	s, selectors, members := withWeb(t, hosts[:4]...), []string{"@web", hosts[4], hosts[5]}, slices.Concat(hosts[1:], []string{"outsider"})
	rapid.Check(t, func(t *rapid.T) {
		state, changed := stateOf(hosts...), map[string]bool{}
		seen := Of(state, selectors, false)
		for _, touched := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(hosts), 0, 6), 1, 10).Draw(t, "applies") {
			state.Generation++
			for _, host := range touched {
				state.Hosts[host].Stamp, changed[host] = state.Generation, true
			}
			if rapid.Bool().Draw(t, "the apply fails before the triggered resource") {
				continue
			}
			now := Of(state, selectors, false)
			want := slices.DeleteFunc(slices.Clone(members), func(host string) bool { return !changed[host] })
			if got := fired(s, members, []string{seen}, []string{now}); !slices.Equal(got, want) || (now != seen) != (len(changed) > 0) {
				t.Fatalf("%s to %s fired on %q, want %q", seen, now, got, want)
			}
			seen = now
			clear(changed)
		}
	})
}

func TestTriggers(t *testing.T) {
	s, both := withWeb(t, "a", "b"), []string{"a", "b"}
	revision := func(salt string, stamp int, hosts ...string) string {
		state := stateOf(hosts...)
		state.ID, state.Hosts[hosts[0]].Stamp = salt, stamp
		return Of(state, hosts, false)
	}
	type list = []string
	for name, c := range map[string]struct{ before, after, want list }{
		"same value":          {list{"1"}, list{"1"}, nil},
		"plain value":         {list{"1"}, list{"2"}, both},
		"malformed revision":  {list{"rev1:x"}, list{"rev1:x:::="}, both},
		"replaced resource":   {list{revision("S", 1, "a")}, list{revision("T", 1, "a")}, list{"a"}},
		"resource elsewhere":  {list{revision("S", 1, "db")}, list{revision("S", 2, "db")}, both},
		"source gains a host": {list{revision("S", 0, "a")}, list{revision("S", 1, "b", "a")}, list{"b"}},
		"list gains a source": {list{"1"}, list{revision("S", 1, "b"), "1"}, list{"b"}},
	} {
		if got := fired(s, both, c.before, c.after); !slices.Equal(got, c.want) {
			t.Errorf("%s: fired on %q, want %q", name, got, c.want)
		}
	}
}

// Stamps are kept in state: if they came out otherwise, an upgrade would run every triggered command.
func TestRevisionAndStampKeepTheirForm(t *testing.T) {
	hosts := numbered(1000)
	state := stateOf(hosts...)
	state.ID, state.Hosts["h07"].Stamp = "SALT", 2
	state.Hosts["left"] = &hoststate.Host{Stamp: 1, Phase: hoststate.Dropped}
	revision := Of(state, []string{"@web"}, false)
	values := Flatten(tuple(tfvalue.List([]string{revision, "text"}), objectWith("n", tftypes.NewValue(tftypes.Number, 1.5))))
	got := revision + " " + Stamper([][]string{values}, hosts, withWeb(t, hosts...))("h07")[0]
	if want := "rev1:SALT:0:Q0M-vsqg:2=ehXtYv4i XKCm7s6yR9yKKnstfob8FWY0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFlattenTellsValuesApart(t *testing.T) {
	texts := func(all ...string) tftypes.Value { return tfvalue.List(all) }
	null, a, b := tftypes.NewValue(tftypes.String, nil), tftypes.NewValue(tftypes.String, "a"), tftypes.NewValue(tftypes.String, "b")
	seen := map[string]tftypes.Value{}
	for _, value := range []tftypes.Value{
		null, a, b, texts(""), tuple(null), tuple(a), tuple(a, b), tuple(b, a), tuple(a, a),
		tftypes.NewValue(tftypes.Bool, true), tftypes.NewValue(tftypes.Bool, false),
		tftypes.NewValue(tftypes.Number, int64(1<<62)), tftypes.NewValue(tftypes.Number, int64(1<<62+1)),
		objectWith("a", a), objectWith("b", a), objectWith("a", null), objectWith("a", objectWith("b", a)), objectWith("ab", a),
		tuple(texts("a", "b"), texts("c")), tuple(texts("a"), texts("b", "c")),
		tuple(tfvalue.Map(map[string]string{"a": "1", "b": "2"})), tuple(tfvalue.Map(map[string]string{"a": "1"}), tfvalue.Map(map[string]string{"b": "2"})),
	} {
		flat := fmt.Sprintf("%q", Flatten(value))
		if other, taken := seen[flat]; taken {
			t.Errorf("%s and %s both give %s", value, other, flat)
		}
		seen[flat] = value
	}
}

func TestFlattenAddsNothingToRevisions(t *testing.T) {
	revision := Of(stateOf("a"), []string{"a"}, false)
	if got := Flatten(tuple(objectWith("files", tfvalue.List([]string{revision})))); !slices.Equal(got, []string{revision}) {
		t.Errorf("got %q", got)
	}
}
