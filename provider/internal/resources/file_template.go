package resources

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/schemas/catalog"
)

var templateDocs = catalog.Docs{
	"template": "A [Jinja template](../guides/templates.md), rendered for each host: the path of its file on the machine that runs Terraform, " +
		"or its text. It is taken as text if it holds a newline, `{{`, `{%` or `{#`.",
	"vars":            render.VarsDoc,
	"vars_files":      "YAML files of variables, such as a role's `vars/main.yml`. They beat the inventory, and yield to `vars`. The last wins.",
	"defaults_files":  "YAML files of variables that yield to all others, such as a role's `defaults/main.yml`. The last wins.",
	"template_sha256": "The digest of the template's file, in hex.",
}

// fileTemplate has the attributes that package render reads.
type fileTemplate struct {
	Template       string        `json:"template" secret:"always" attr:"optional,conflicts=content|content_base64|source|content_wo|content_by_host"`
	Vars           tftypes.Value `json:"vars" attr:"optional,requires=template"`
	VarsFiles      []localPath   `json:"vars_files" attr:"optional,requires=template"`
	DefaultsFiles  []localPath   `json:"defaults_files" attr:"optional,requires=template"`
	TemplateSHA256 string        `json:"template_sha256" attr:"computed"`
}

// planTemplate lets a plan show that the template's file has changed.
func (f *file) planTemplate() {
	switch {
	case !f.IsKnown("template"):
		f.SetUnknown("template_sha256")
	case render.IsPath(f.Template):
		f.TemplateSHA256, _ = digestFile(localPath(f.Template)) // The rendering reports the error.
	}
}

// loadTemplateMode keeps the file from being more open than its template.
func (f *file) loadTemplateMode() error {
	if !render.IsPath(f.Template) || f.IsAbsent() {
		return nil
	}
	template, err := findSource(localPath(f.Template))
	if err == nil {
		f.TemplateSHA256, err = template.digest()
	}
	if err == nil {
		f.loaded.maxMode, err = maxModeOf(template.path)
	}
	if err != nil {
		return fmt.Errorf("template: %w", err)
	}
	return nil
}
