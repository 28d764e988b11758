package resources

import (
	"maps"
	"strings"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

type ini struct {
	declare.Base[kinds.Ini, kinds.IniState, declare.NoMemo]
}

func (i *ini) Identity() []string { return lists.Keys(i.Spec.Values) }

func (i *ini) Import(key string) error {
	path, section, _ := strings.Cut(key, ":")
	i.Spec.Path, i.Spec.Section = field.FilePath(path), kinds.IniSection(section)
	return nil
}

// FromState leaves out a value that no configuration could have. The drift alone then plans the repair.
func (i *ini) FromState(_ lifecycle.On[declare.NoMemo], found kinds.IniState) {
	held := kinds.IniValues{}
	maps.Copy(held, i.Spec.Values)
	for key, value := range found.Values {
		one := kinds.Ini{Path: i.Spec.Path, Separator: i.Spec.Separator, Values: kinds.IniValues{key: value}}
		if field.Validate(one) == nil && declare.IsText(key) && (value == nil || declare.IsText(*value)) {
			held[key] = value
		}
	}
	i.Spec.Values = held
}
