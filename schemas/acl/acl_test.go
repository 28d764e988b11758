package acl

import (
	"flag"
	"maps"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	_ = flag.Set("rapid.checks", "3000")
	os.Exit(m.Run())
}

func TestParseEntry(t *testing.T) {
	for text, want := range map[string]string{
		"u:ann:wr": "user:ann:rw-", "group:domain users:5": "group:domain users:r-x", "g::rX": "group::r-X", "o:r": "other::r--", "other::-": "other::---",
		"ann:rw": "", "user:ann:rwz": "", "d:u:ann:r": "", "other:ann:r": "", "u:a:r,u:b:r": "", "": "",
	} {
		if entry, err := ParseEntry(text); (err == nil) != (want != "") || err == nil && entry.String() != want {
			t.Errorf("%q: got %v (%v), want %q", text, entry, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("# file: x\nuser::rw-\nuser:7:r--\ngroup::r--\nmask::r--\nother::---\ndefault:user::rwx\n")
	f.Fuzz(func(t *testing.T, printed string) {
		lists, _ := Parse(printed)
		for tag, rights := range lists.Access {
			if read, err := ParseEntry(Entry{Tag: tag, Rights: rights}.String()); err != nil || read.Tag != tag {
				t.Fatalf("%q came back as %q (%v)", tag, read.Tag, err)
			}
		}
	})
}

var (
	someRights = rapid.Map(rapid.IntRange(0, 7), func(n int) Rights { return Rights(n) })
	someTag    = rapid.SampledFrom([]Tag{"user:1", "user:2", "group:1", OwningGroup})
)

func drawLists(t *rapid.T, isDefault bool) Lists {
	draw := func() List {
		list := List(rapid.MapOf(someTag, someRights).Draw(t, "entries"))
		for _, tag := range []Tag{Owner, OwningGroup, Other} {
			list[tag] = someRights.Draw(t, string(tag))
		}
		if list.hasNamed() || rapid.Bool().Draw(t, "has a mask") {
			list[Mask] = someRights.Draw(t, "mask")
		}
		return list
	}
	if isDefault && rapid.Bool().Draw(t, "has a default") {
		return Lists{draw(), draw()}
	}
	return Lists{draw(), List{}}
}

func (l Lists) with(isDefault bool, list List) Lists {
	if isDefault {
		return Lists{l.Access, list}
	}
	return Lists{list, l.Default}
}

func TestEntriesTakeEffectAloneAndAreUndone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		isDefault := rapid.Bool().Draw(t, "default")
		found := drawLists(t, isDefault)
		start, wanted := found.Start(isDefault), List(rapid.MapOfN(someTag, someRights, 1, 3).Draw(t, "wanted"))
		changed, widened := start.With(wanted)
		if widened != nil {
			return
		}
		var originals []Original
		for _, tag := range changed.Tags() {
			want := start[tag] & start.GroupBits()
			if wanted.Has(tag) {
				want, originals = wanted[tag], append(originals, found.Original(isDefault, tag))
			}
			if got := changed[tag] & changed.GroupBits(); tag.IsMasked() && got != want {
				t.Fatalf("%v became %v, in which %s has %s", start, changed, tag, got)
			}
		}
		restored := found.with(isDefault, changed).Restored(isDefault, originals)
		// An empty mask had voided others' entries, and does not come back.
		if voided := start.GroupBits() == 0 && start.hasNamed(); !voided && !maps.Equal(restored, found.Of(isDefault)) {
			t.Fatalf("%v became %v and then %v", found, changed, restored)
		}
		if again := found.with(isDefault, restored).Restored(isDefault, originals); !maps.Equal(again, restored) {
			t.Fatalf("a second undo made %v of %v", again, restored)
		}
	})
}

func TestTwoResourcesAreUndoneInEitherOrder(t *testing.T) {
	found := Lists{List{Owner: 6, OwningGroup: 4, Other: 0}, List{}}
	for _, isDefault := range []bool{false, true} {
		both, originals := found, map[Tag]Original{}
		for _, tag := range []Tag{"user:1", "user:2"} {
			originals[tag] = both.Original(isDefault, tag)
			changed, _ := both.Start(isDefault).With(List{tag: 6})
			both = both.with(isDefault, changed)
		}
		for first, second := range map[Tag]Tag{"user:1": "user:2", "user:2": "user:1"} {
			half := both.Restored(isDefault, []Original{originals[first]})
			whole := both.with(isDefault, half).Restored(isDefault, []Original{originals[second]})
			if half[second]&half[Mask] != 6 || !maps.Equal(whole, found.Of(isDefault)) {
				t.Errorf("without %s it is %v, and then %v", first, half, whole)
			}
		}
	}
}
