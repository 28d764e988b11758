package filters

import (
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func urlencode(c *call, input value) value {
	if _, isText := python.AsText(input); isText || c.Iterator(input) == nil {
		return c.Made(strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(c.Str(input))))
	}
	if dict, is := input.(*python.Dict); is {
		input = python.Tuple(dict.Pairs())
	}
	var fields []string
	for _, each := range c.Items(input) {
		pair := c.Items(each)
		if len(pair) != 2 {
			c.Fail("urlencode needs a string, a dictionary or pairs")
		}
		fields = append(fields, c.Concat(url.QueryEscape(c.Str(pair[0])), "=", url.QueryEscape(c.Str(pair[1]))))
	}
	return c.Join(fields, "&")
}

var percentEscape = regexp.MustCompile(`\+|%[[:xdigit:]]{2}`)

func urldecode(c *call, input value) value {
	c.Step(len(c.Text(input)))
	decoded := percentEscape.ReplaceAllStringFunc(c.Text(input), func(escape string) string {
		char, _ := url.QueryUnescape(escape)
		return char
	})
	c.CheckUTF8(decoded)
	return c.Made(decoded)
}

// urlParts leaves out what Python would clean up or check: white space, and brackets other than those of an address.
var urlParts = regexp.MustCompile(`^(?:(?P<scheme>[A-Za-z][A-Za-z\d+.-]*):)?` +
	`(?://(?P<netloc>(?:(?P<username>[^:/?#\[\]]*)(?::(?P<password>[^/?#\[\]]*))?@)?` +
	`(?:\[(?P<hostname>[[:xdigit:]]*:[[:xdigit:]:.]+)\]|(?P<hostname>[\w.*-]*))(?::(?P<port>\d*))?)(?P<path>/[^?#]*)?|(?P<path>(?:/?[^/?#][^?#]*|/)?))` +
	`(?:\?(?P<query>[^#]*))?(?:#(?P<fragment>.*))?$`)

func urlsplit(c *call, input value) value {
	text := c.Text(input)
	c.Step(len(text))
	match := urlParts.FindStringSubmatchIndex(text)
	if match == nil || strings.ContainsFunc(text, func(char rune) bool { return char <= ' ' }) {
		c.Fail("urlsplit: the URL is not valid, or has a form that is not supported")
	}
	found := map[string]value{"fragment": "", "netloc": "", "path": "", "query": "", "scheme": ""}
	for group, name := range urlParts.SubexpNames() {
		if match[2*group] >= 0 {
			found[name] = urlPart(c, name, text[match[2*group]:match[2*group+1]])
		}
	}
	parts := c.NewDict(python.Plain)
	for name := range strings.FieldsSeq("fragment hostname netloc password path port query scheme username") {
		parts.Set(name, found[name])
	}
	if wanted := c.Optional("query", ""); c.Truth(wanted) {
		return member(c, parts, wanted)
	}
	return parts
}

func urlPart(c *call, name, text string) value {
	switch {
	case text == "" && (name == "hostname" || name == "port"):
		return nil
	case name == "hostname" || name == "scheme":
		return strings.ToLower(text)
	case name == "port":
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			c.Fail("urlsplit: the port is above 65535")
		}
		return int64(port)
	}
	return text
}

var (
	htmlComment  = regexp.MustCompile(`(?s)<!--(?:-?|.*?--)>`)
	htmlTag      = regexp.MustCompile(`<[^>]*>`)
	numberEntity = regexp.MustCompile(`&#[^3-9]`)
)

func striptags(c *call, input value) value {
	c.Step(len(c.Str(input)))
	text := htmlTag.ReplaceAllString(htmlComment.ReplaceAllString(c.Str(input), ""), "")
	if numberEntity.MatchString(text) {
		c.Fail("striptags is not supported for most entities that are given by number")
	}
	return c.Made(html.UnescapeString(strings.Join(strings.FieldsFunc(text, python.IsSpace), " ")))
}

func xmlattr(c *call, input value) value {
	out := c.NewBuilder()
	for key, each := range c.Dict(input).All() {
		if each == nil || python.IsMissing(each) {
			continue
		}
		if strings.ContainsAny(c.Text(key), " \t\n\r\f\v/>=") {
			c.Fail("xmlattr: a name has a character that XML does not allow")
		}
		out.Add(" ", string(c.Escape(key)), `="`, string(c.Escape(each)), `"`)
	}
	if c.Flag("autospace", true) {
		return out.String()
	}
	return strings.TrimPrefix(out.String(), " ")
}
