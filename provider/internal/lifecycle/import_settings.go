package lifecycle

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// importSetting is NAME=VALUE and a space, before the host of an import id. No host holds a space.
var importSetting = regexp.MustCompile(`^([a-z][a-z0-9_]*)=("(?:[^"\\]|\\.)*"|[^\s":]+) +`)

// isSetting reports whether an import id can carry an attribute: one that is plain, and that no host supplies.
func isSetting(attribute schema.Attribute) bool {
	switch attribute.(type) {
	case schema.StringAttribute, schema.BoolAttribute, schema.Int64Attribute:
		return !attribute.IsComputed() && !attribute.IsWriteOnly() && !attribute.IsSensitive()
	}
	return false
}

// readImportSettings takes the settings off an id. Terraform shows an import no configuration, so
// only they can make it use sudo, or leave a state that a block with such attributes matches.
func (i *instance) readImportSettings(id string) (rest string, err error) {
	for {
		parts := importSetting.FindStringSubmatch(id)
		if parts == nil {
			return id, nil
		}
		name, text := parts[1], parts[2]
		if !isSetting(i.whole.Attributes[name]) {
			return "", fmt.Errorf("%s is not an attribute of system_%s that an id can set", name, i.Name)
		}
		if i.values[name], err = settingValue(i.values[name].Type(), text); err != nil {
			return "", fmt.Errorf("%s cannot be %s", name, text)
		}
		id = id[len(parts[0]):]
	}
}

func settingValue(of tftypes.Type, text string) (_ tftypes.Value, err error) {
	var value any = text
	switch {
	case of.Is(tftypes.Bool):
		value, err = strconv.ParseBool(text)
	case of.Is(tftypes.Number):
		value, err = strconv.ParseInt(text, 10, 64)
	case text[0] == '"':
		value, err = strconv.Unquote(text)
	}
	return tftypes.NewValue(of, value), err
}
