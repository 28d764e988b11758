// Package filters has Jinja's and Ansible's filters and tests.
package filters

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

type (
	value = python.Value
	call  = python.Call
	// filter is a filter or a test. It takes its arguments from the call, in the order of Python's parameters.
	filter func(c *call, input value) value
)

// The tables are filled by init, as map and select look into them.
var filters, tests map[string]filter

var tolerances = table(map[string]python.Tolerance{
	"default d mandatory ternary type_debug defined undefined": python.UndefinedArguments,
	"map select selectattr reject rejectattr":                  python.UndefinedItems,
})

const (
	changes   = "it would change the text at each plan; pass a fixed value in `vars`"
	readsHere = "it reads the machine that runs Terraform; get the value in Terraform, and pass it in `vars`"
	lacking   = "compute the value in Terraform, and pass it in `vars`"
)

// refusedFilters and refusedTests are in Ansible and not here, with the way out.
var (
	refusedFilters = table(map[string]string{
		"password_hash": "its result depends on a salt and on the libraries beside Ansible; hash the password once, and pass the hash in `vars`",
		"strftime":      changes,
		"expanduser expandvars fileglob realpath relpath": readsHere,
		"combinations commonpath from_yaml_all log permutations to_datetime unvault urlize vault win_basename win_dirname win_splitdrive": lacking,
	})
	refusedTests = table(map[string]string{
		"directory is_dir exists file is_file link is_link link_exists mount is_mount same_file is_same_file vaulted_file":        readsHere,
		"change changed failed failure finished reachable skip skipped started succeeded success successful timedout unreachable": "there are no results of tasks here",
		"uri url urn vault_encrypted": lacking,
	})
)

// table gives each of the names in a key its own entry.
func table[T any](entries map[string]T) map[string]T {
	byName := map[string]T{}
	for names, entry := range entries {
		for name := range strings.FieldsSeq(names) {
			byName[name] = entry
		}
	}
	return byName
}

func init() {
	filters = table(map[string]filter{
		// Jinja's own.
		"abs":            abs,
		"attr":           attr,
		"batch":          batch,
		"capitalize":     keepingMarkup(onStr((*python.Runtime).Capitalize)),
		"center":         keepingMarkup(center),
		"default d":      defaultValue,
		"dictsort":       dictsort,
		"escape e":       func(c *call, input value) value { return c.Escape(input) },
		"filesizeformat": filesizeformat,
		"first":          first,
		"float":          toFloat,
		"forceescape":    func(c *call, input value) value { return c.Escape(c.Str(input)) },
		"format":         format,
		"groupby":        groupby,
		"indent":         keepingMarkup(indent),
		"int":            toInt,
		"items":          func(c *call, input value) value { return c.NewList(c.Dict(input).Pairs()...) },
		"join":           join,
		"last":           last,
		"length count":   length,
		"list":           func(c *call, input value) value { return c.NewList(c.Items(input)...) },
		"lower":          keepingMarkup(onStr((*python.Runtime).Lower)),
		"map":            mapItems,
		"max":            extreme(">"),
		"min":            extreme("<"),
		"pprint":         pprint,
		"reject":         selection(false, false),
		"rejectattr":     selection(false, true),
		"replace":        replace,
		"reverse":        reverse,
		"round":          round,
		"safe":           func(c *call, input value) value { return python.Markup(c.Str(input)) },
		"select":         selection(true, false),
		"selectattr":     selection(true, true),
		"slice":          sliceInto,
		"sort":           sort,
		"string":         keepingMarkup(func(c *call, input value) value { return c.Str(input) }),
		"striptags":      striptags,
		"sum":            sum,
		"title":          title,
		"tojson":         toHTMLJSON,
		"trim":           keepingMarkup(trim),
		"truncate":       truncate,
		"unique":         unique,
		"upper":          keepingMarkup(onStr((*python.Runtime).Upper)),
		"urlencode":      urlencode,
		"wordcount":      wordcount,
		"wordwrap":       wordwrap,
		"xmlattr":        xmlattr,

		// Ansible's.
		"b64decode":            b64decode,
		"b64encode":            b64encode,
		"basename":             onText(basename),
		"bool":                 toBool,
		"checksum sha1":        digestOf("sha1"),
		"combine":              combine,
		"comment":              comment,
		"dict2items":           dictToItems,
		"difference":           difference.apply,
		"dirname":              onText(dirname),
		"extract":              extract,
		"flatten":              flatten,
		"from_json":            fromJSON,
		"from_yaml":            fromYAML,
		"hash":                 hashFilter,
		"human_readable":       humanReadable,
		"human_to_bytes":       humanToBytes,
		"intersect":            intersect.apply,
		"items2dict":           itemsToDict,
		"mandatory":            mandatory,
		"md5":                  digestOf("md5"),
		"normpath":             onText(normpath),
		"path_join":            pathJoin,
		"pow":                  func(c *call, input value) value { return c.Power(c.Float(input), c.Float(c.Required("y"))) },
		"product":              product,
		"quote":                quote,
		"random":               random,
		"regex_escape":         regexEscape,
		"regex_findall":        regexFindall,
		"regex_replace":        regexReplace,
		"regex_search":         regexSearch,
		"rekey_on_member":      rekeyOnMember,
		"root":                 root,
		"shuffle":              shuffle,
		"split":                func(c *call, input value) value { return python.Split(c, c.Text(input)) },
		"splitext":             splitext,
		"subelements":          subelements,
		"symmetric_difference": symmetricDifference.apply,
		"ternary":              ternary,
		"to_json":              toJSON(false),
		"to_nice_json":         toJSON(true),
		"to_nice_yaml":         toYAML(true),
		"to_uuid":              toUUID,
		"to_yaml":              toYAML(false),
		"type_debug":           typeDebug,
		"union":                union.apply,
		"urldecode":            urldecode,
		"urlsplit":             urlsplit,
		"zip":                  zip,
		"zip_longest":          zipLongest,
	})
	tests = testTable()
}

func shortName(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "ansible.builtin."), "ansible.legacy.")
}

func tablesOf(isTest bool) (kind string, supported map[string]filter, refused map[string]string) {
	if isTest {
		return "test", tests, refusedTests
	}
	return "filter", filters, refusedFilters
}

// Check fails for a filter or test that Ansible itself does not have.
func Check(name string, isTest bool) error {
	kind, supported, refused := tablesOf(isTest)
	if short := shortName(name); supported[short] == nil && refused[short] == "" {
		return fmt.Errorf("there is no %s %s; those of collections and roles are not supported", kind, name)
	}
	return nil
}

// Names lists the filters or tests that work, and those that are refused.
func Names(isTest bool) (supported, refused []string) {
	_, working, lacking := tablesOf(isTest)
	return slices.Sorted(maps.Keys(working)), slices.Sorted(maps.Keys(lacking))
}

// Apply runs the filter or test that the call names, on its first argument.
func Apply(c *python.Call, isTest bool) python.Value {
	kind, supported, refused := tablesOf(isTest)
	name := shortName(c.Name)
	run := supported[name]
	if run == nil {
		if err := Check(c.Name, isTest); err != nil {
			c.Fail("%w", err)
		}
		c.Fail("the %s %s is not supported: %s", kind, name, refused[name])
	}
	return c.Invoke(func(c *call) value {
		result := run(c, c.Next())
		if span, is := result.(python.Range); is {
			return c.NewList(c.Items(span)...)
		}
		return result
	}, tolerances[name])
}
