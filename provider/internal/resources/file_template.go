package resources

import (
	"fmt"

	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/schemas/catalog"
)

var templateDocs = catalog.Docs{
	"template": "A [Jinja template](../guides/templates.md), rendered for each host: the path of its file on the machine that runs Terraform, " +
		"or its text. It is taken as text if it holds a newline, `{{`, `{%` or `{#`.",
	"template_sha256": "The digest of the template's file, in hex.",
}

// fileTemplate has what package render reads in place of the attribute render.
type fileTemplate struct {
	Template       string `json:"template" secret:"always" attr:"optional,conflicts=content|content_base64|source|content_wo|content_by_host"`
	TemplateSHA256 string `json:"template_sha256" attr:"computed"`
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
