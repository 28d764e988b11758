package resources

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var fileDataSource = lifecycle.DataSource[fileQuestion, kinds.File, kinds.FileState, fileAnswer](lifecycle.DataDefinition{
	Name:        "file",
	Description: "Reads a file. Its content ends up in the state.",
	Inputs:      attributes{"path": required("The absolute path.", schemas.CheckFilePath)},
	Outputs: merged(nodeFactAttributes, attributes{
		"content":        computedText("The text, which Terraform normalises to Unicode NFC. Null if it is not UTF-8, or larger than 16 MiB."),
		"content_base64": computedText("The exact bytes, in base64. Null if the file is larger than 16 MiB."),
		"sha256":         computedText("The digest of the content, in hex."),
		"size":           computedNumber("The size in bytes."),
	}),
})

type fileQuestion struct {
	Path string `tfsdk:"path"`
}

type fileAnswer struct {
	nodeFacts
	Content       types.String `tfsdk:"content"`
	ContentBase64 types.String `tfsdk:"content_base64"`
	SHA256        types.String `tfsdk:"sha256"`
	Size          types.Int64  `tfsdk:"size"`
}

func (q *fileQuestion) Ask() kinds.File {
	return kinds.File{Path: q.Path, Report: kinds.FileReport{Digest: true, Content: true, Names: true}}
}

func (*fileQuestion) Answer(found kinds.FileState, warn func(string)) (fileAnswer, error) {
	facts, err := factsOf(found.Node, schemas.Regular)
	if !facts.Exists {
		return fileAnswer{}, err
	}
	answer := fileAnswer{nodeFacts: facts, SHA256: types.StringValue(found.SHA256), Size: types.Int64Value(found.Size)}
	if found.Content == nil {
		warn("is larger than the limit of 16 MiB for inline content, so content and content_base64 are null")
		return answer, nil
	}
	answer.ContentBase64 = types.StringValue(base64.StdEncoding.EncodeToString(found.Content))
	if utf8.Valid(found.Content) {
		answer.Content = types.StringValue(string(found.Content))
	}
	return answer, nil
}
