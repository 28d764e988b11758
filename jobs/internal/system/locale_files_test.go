package system

import (
	"testing"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestLocaleEntries(t *testing.T) {
	const list = "#  en_US.UTF-8 UTF-8\n# de_DE ISO-8859-1\nde_DE.UTF-8 UTF-8\r\n# de_DE@euro ISO-8859-15\nen_IN UTF-8\n#en_US.UTF-8 UTF-8"
	for name, want := range map[kinds.LocaleName]struct {
		entry  kinds.LocaleName
		active bool
	}{
		"en_us.utf8": {"en_US.UTF-8", false}, "de_DE": {"de_DE", false}, "de_DE.ISO8859-1": {"de_DE", false}, "de_DE.utf8": {"de_DE.UTF-8", false},
		"de_DE.iso885915@euro": {"de_DE@euro", false}, "en_IN.UTF-8": {"en_IN", true}, "en_US": {}, "en": {},
	} {
		if entry, active := findLocaleEntry(list, name); entry.name != want.entry || active != want.active {
			t.Errorf("%s: got %v, %v", name, entry, active)
		}
	}
}

func FuzzLocaleFiles(f *testing.F) {
	f.Add("\uFEFFLANG=en_US.utf8\r\n# en_US.UTF-8 UTF-8\r\nexport LC_ALL='C'")
	f.Add("LANG=\"C\"\n\nen_US.UTF-8 UTF-8\n LANG=de_DE # old\n")
	f.Fuzz(func(t *testing.T, text string) {
		entry := localeEntry{"en_US.UTF-8", "UTF-8"}
		listed := withLocaleEntry(text, entry)
		if _, active := findLocaleEntry(listed, "en_US.utf8"); !active || withLocaleEntry(listed, entry) != listed {
			t.Fatalf("listing gives %q", listed)
		}
		if _, active := findLocaleEntry(withoutLocale(listed, entry.name), entry.name); active {
			t.Fatalf("it cannot be taken out of %q", listed)
		}
		old := localeSettings("", text)[0]
		set := withLocaleSetting(text, kinds.LocaleSetting{Variable: "LANG", Line: "LANG=en_US.UTF-8"})
		if !localeSettings("", set)[0].Names("en_US.utf8") || localeSettings("", withLocaleSetting(set, old))[0] != old {
			t.Fatalf("setting LANG gives %q", set)
		}
	})
}
