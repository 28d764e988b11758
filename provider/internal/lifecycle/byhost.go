package lifecycle

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

const sensitivePrefix = "sensitive_"

// ByHost makes the attributes that hold a fleet's outputs. One named sensitive_NAME is NAME in sensitive_by_host:
// in by_host, even as null, it would keep the whole map out of Terraform's outputs.
func ByHost(outputs map[string]schema.Attribute, description string) map[string]schema.Attribute {
	plain, hidden := splitSensitive(outputs)
	attributes := map[string]schema.Attribute{
		"by_host": schema.MapNestedAttribute{Computed: true, NestedObject: schema.NestedAttributeObject{Attributes: plain}, MarkdownDescription: description},
	}
	if len(hidden) > 0 {
		attributes["sensitive_by_host"] = schema.MapNestedAttribute{
			Computed: true, Sensitive: true, NestedObject: schema.NestedAttributeObject{Attributes: hidden},
			MarkdownDescription: "With `hosts`, if `sensitive` is true: what `by_host` then leaves null.",
		}
	}
	return attributes
}

func splitSensitive[T any](all map[string]T) (plain, hidden map[string]T) {
	plain, hidden = map[string]T{}, map[string]T{}
	for name, value := range all {
		if short, isSensitive := strings.CutPrefix(name, sensitivePrefix); isSensitive {
			hidden[short] = value
		} else {
			plain[name] = value
		}
	}
	return plain, hidden
}

// setByHost fills the attributes of ByHost from each host's outputs.
func (v values) setByHost(answers map[string]tftypes.Value) {
	plainByHost, hiddenByHost := map[string]tftypes.Value{}, map[string]tftypes.Value{}
	for host, answer := range answers {
		plain, hidden := splitSensitive(valuesOf(answer))
		plainByHost[host] = values(plain).object(v["by_host"].Type().(tftypes.Map).ElementType)
		if len(values(hidden).nullNames()) < len(hidden) {
			hiddenByHost[host] = values(hidden).object(v["sensitive_by_host"].Type().(tftypes.Map).ElementType)
		}
	}
	v["by_host"] = tftypes.NewValue(v["by_host"].Type(), plainByHost)
	if len(hiddenByHost) > 0 {
		v["sensitive_by_host"] = tftypes.NewValue(v["sensitive_by_host"].Type(), hiddenByHost)
	}
}
