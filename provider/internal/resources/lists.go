package resources

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/list"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Lists returns every list resource.
func Lists() []func() list.ListResource {
	return []func() list.ListResource{
		treeList("file", schemas.Regular,
			"The regular files beneath a directory. With `include_resource`, or in generated configuration, each comes with its content."),
		treeList("dir", schemas.Directory, "The directories beneath a directory."),
		accountList("user", "users", func(found kinds.InfoState, add func(name string, id int64)) {
			for _, user := range found.Users {
				add(user.Name, user.UID)
			}
		}),
		accountList("group", "groups", func(found kinds.InfoState, add func(name string, id int64)) {
			for _, group := range found.Groups {
				add(group.Name, group.GID)
			}
		}),
		pkgList.Build(All()["pkg"].New), serviceList.Build(All()["service"].New),
	}
}

const patternDoc = "Only those whose whole name matches, with `*`, `?` and `[a-z]` as in a shell."

// byName is the part of a search that goes by names.
type byName struct {
	Pattern kinds.NamePattern `json:"pattern" attr:"optional"`
}

func (s byName) matching(names []string) []string {
	pattern := strings.ReplaceAll(string(s.Pattern), "[!", "[^")
	return slices.DeleteFunc(names, func(name string) bool {
		matches, _ := path.Match(pattern, name) // It has passed its Check.
		return pattern != "" && !matches
	})
}

func treeList(of string, sort schemas.FileType, doc string) func() list.ListResource {
	return query.List[kinds.FileList, kinds.FileList, kinds.Listing]{
		Doc: doc + " The search follows no link below `path`, and stays on its file system. It stops, with a warning, when it has found 4 MiB of names.",
		Inputs: catalog.Docs{
			"path":      "The absolute path of the directory.",
			"pattern":   patternDoc,
			"max_depth": "`1` for the directory's own entries, `2` for theirs too, and so on. Unset, there is no bound.",
		},
		Ask: func(search kinds.FileList) kinds.FileList {
			search.Type = sort
			return search
		},
		Keys: listedPaths,
	}.Build(All()[of].New)
}

func listedPaths(_ kinds.FileList, found kinds.Listing, warn func(string)) []string {
	if found.Cut {
		warn("the search stopped at the limit of 4 MiB of names; narrow it with path, pattern or max_depth")
	} else if found.Unread != "" {
		warn("some of it is left out: " + found.Unread)
	}
	return slices.DeleteFunc(found.Names, func(name string) bool {
		altered := !declare.IsText(name)
		if altered {
			warn(fmt.Sprintf("%+q is left out, since Terraform would normalise its name", name))
		}
		return altered
	})
}

type accountSearch struct {
	byName
	System *bool `json:"system" attr:"optional"`
}

func accountList(of string, noun string, each func(found kinds.InfoState, add func(name string, id int64))) func() list.ListResource {
	const nobody = 65534
	return query.List[accountSearch, kinds.Info, kinds.InfoState]{
		Doc: "The host's own " + noun + ", without those of a name service such as LDAP.",
		Inputs: catalog.Docs{
			"pattern": patternDoc,
			"system":  "`true` for only those of the system, with an id below 1000 or that of `nobody`; `false` for only the others.",
		},
		Ask: func(accountSearch) kinds.Info { return kinds.Info{} },
		Keys: func(search accountSearch, found kinds.InfoState, _ func(string)) (keys []string) {
			each(found, func(name string, id int64) {
				if search.System == nil || *search.System == (id < firstRegularID || id == nobody) {
					keys = append(keys, name)
				}
			})
			return search.matching(lists.Sorted(keys))
		},
	}.Build(All()[of].New)
}

type pkgSearch struct {
	byName
	kinds.PkgList
}

var pkgList = query.List[pkgSearch, kinds.PkgList, kinds.Listing]{
	Doc: "The installed packages, each as a resource of its own. Generated configuration pins each `version`; delete that line to accept upgrades.",
	Inputs: catalog.Docs{
		"pattern": patternDoc,
		"manager": kinds.PkgManagerDoc,
		"manual":  "Leave out the packages that came only as dependencies. yum cannot tell.",
	},
	Ask: func(search pkgSearch) kinds.PkgList { return search.PkgList },
	Keys: func(search pkgSearch, found kinds.Listing, _ func(string)) []string {
		return lists.Map(search.matching(found.Names), func(name string) string { return string(found.Manager) + ":" + name })
	},
}

type serviceSearch struct {
	byName
	kinds.ServiceList
	State   kinds.Activity `json:"state" attr:"optional"`
	Enabled *bool          `json:"enabled" attr:"optional"`
}

var serviceList = query.List[serviceSearch, kinds.ServiceList, kinds.Listing]{
	Doc: "The services that the host's init system knows, without templates and aliases.",
	Inputs: catalog.Docs{
		"pattern": patternDoc,
		"type":    "The type of unit, such as `timer` or `socket`. Default: `service`, whose names have no ending.",
		"state":   "Only those that are `running`, or `stopped`.",
		"enabled": "Only those that start at boot, or those that do not.",
	},
	Filters: []string{"state", "enabled"},
	Ask:     func(search serviceSearch) kinds.ServiceList { return search.ServiceList },
	Keys: func(search serviceSearch, found kinds.Listing, _ func(string)) []string {
		return search.matching(found.Names)
	},
}
