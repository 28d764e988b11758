package resources

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Lists returns every list resource.
func Lists() []func() list.ListResource {
	return []func() list.ListResource{
		lifecycle.List[filesBeneath, kinds.FileList, kinds.Listing](treeList(fileResource,
			"The regular files beneath a directory. With `include_resource`, or in generated configuration, each comes with its content.")),
		lifecycle.List[dirsBeneath, kinds.FileList, kinds.Listing](treeList(dirResource, "The directories beneath a directory.")),
		lifecycle.List[localUsers, kinds.Info, kinds.InfoState](accountsList(userResource, "users")),
		lifecycle.List[localGroups, kinds.Info, kinds.InfoState](accountsList(groupResource, "groups")),
		lifecycle.List[installedPackages, kinds.PkgList, kinds.Listing](lifecycle.ListDefinition{
			Of: pkgResource,
			Description: "The installed packages, each as a resource of its own. Generated configuration pins each `version`; " +
				"delete that line to accept upgrades.",
			Inputs: attributes{
				"pattern": patternAttribute,
				"manager": optional(pkgManagerText, kinds.CheckPkgManager),
				"manual":  flag("Leave out the packages that came only as dependencies. yum cannot tell."),
			},
		}),
		lifecycle.List[knownServices, kinds.ServiceList, kinds.Listing](lifecycle.ListDefinition{
			Of:          serviceResource,
			Description: "The services that the host's init system knows, without templates and aliases.",
			Inputs: attributes{
				"pattern": patternAttribute,
				"type":    optional("The type of unit, such as `timer` or `socket`. Default: `service`, whose names have no ending.", kinds.CheckUnitType),
			},
			Filters: attributes{
				"state":   optional("Only those that are `running`, or `stopped`.", kinds.CheckActivity),
				"enabled": flag("Only those that start at boot, or those that do not."),
			},
		}),
	}
}

var patternAttribute = optional("Only those whose whole name matches, with `*`, `?` and `[a-z]` as in a shell.", kinds.CheckNamePattern)

// byName is the part of every search that goes by names.
type byName struct {
	Pattern types.String `tfsdk:"pattern"`
}

func (s byName) matching(names []string) []string {
	pattern := strings.ReplaceAll(s.Pattern.ValueString(), "[!", "[^")
	return slices.DeleteFunc(names, func(name string) bool {
		matches, _ := path.Match(pattern, name) // It has passed CheckNamePattern.
		return pattern != "" && !matches
	})
}

func treeList(of func() resource.Resource, description string) lifecycle.ListDefinition {
	return lifecycle.ListDefinition{
		Of: of,
		Description: description + " The search follows no link below `path`, and stays on its file system. " +
			"It stops, with a warning, when it has found 4 MiB of names.",
		Inputs: attributes{
			"path":    required("The absolute path of the directory.", schemas.CheckPath),
			"pattern": patternAttribute,
			"max_depth": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.AtLeast(1)},
				MarkdownDescription: "`1` for the directory's own entries, `2` for theirs too, and so on. Unset, there is no bound.",
			},
		},
	}
}

type beneath struct {
	byName
	Path     string      `tfsdk:"path"`
	MaxDepth types.Int64 `tfsdk:"max_depth"`
}

type (
	filesBeneath struct{ beneath }
	dirsBeneath  struct{ beneath }
)

func (s *filesBeneath) Ask() kinds.FileList { return s.ask(schemas.Regular) }
func (s *dirsBeneath) Ask() kinds.FileList  { return s.ask(schemas.Directory) }

func (s *beneath) ask(of schemas.FileType) kinds.FileList {
	return kinds.FileList{Path: s.Path, Type: of, Pattern: s.Pattern.ValueString(), MaxDepth: s.MaxDepth.ValueInt64()}
}

func (*beneath) Keys(found kinds.Listing, warn func(string)) []string {
	if found.Cut {
		warn("the search stopped at the limit of 4 MiB of names; narrow it with path, pattern or max_depth")
	} else if found.Unread != "" {
		warn("some of it is left out: " + found.Unread)
	}
	return slices.DeleteFunc(found.Names, func(name string) bool {
		altered := !isText([]byte(name))
		if altered {
			warn(fmt.Sprintf("%+q is left out, since Terraform would normalise its name", name))
		}
		return altered
	})
}

func accountsList(of func() resource.Resource, noun string) lifecycle.ListDefinition {
	return lifecycle.ListDefinition{
		Of:          of,
		Description: "The host's own " + noun + ", without those of a name service such as LDAP.",
		Inputs: attributes{
			"pattern": patternAttribute,
			"system":  flag("`true` for only those of the system, with an id below 1000 or that of `nobody`; `false` for only the others."),
		},
	}
}

type localAccounts struct {
	byName
	System types.Bool `tfsdk:"system"`
}

type (
	localUsers  struct{ localAccounts }
	localGroups struct{ localAccounts }
)

func (*localAccounts) Ask() kinds.Info { return kinds.Info{} }

func (s *localUsers) Keys(found kinds.InfoState, _ func(string)) []string {
	return chosenAccounts(s.localAccounts, found.Users, func(u kinds.InfoUser) (string, int64) { return u.Name, u.UID })
}

func (s *localGroups) Keys(found kinds.InfoState, _ func(string)) []string {
	return chosenAccounts(s.localAccounts, found.Groups, func(g kinds.InfoGroup) (string, int64) { return g.Name, g.GID })
}

func chosenAccounts[Account any](s localAccounts, all []Account, describe func(Account) (name string, id int64)) (names []string) {
	const nobody = 65534
	for _, one := range all {
		if name, id := describe(one); s.System.IsNull() || s.System.ValueBool() == (id < firstRegularID || id == nobody) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return s.matching(slices.Compact(names))
}

type installedPackages struct {
	byName
	Manager types.String `tfsdk:"manager"`
	Manual  types.Bool   `tfsdk:"manual"`
}

func (s *installedPackages) Ask() kinds.PkgList {
	return kinds.PkgList{Manager: kinds.PkgManager(s.Manager.ValueString()), Manual: s.Manual.ValueBool()}
}

func (s *installedPackages) Keys(found kinds.Listing, _ func(string)) (keys []string) {
	for _, name := range s.matching(found.Names) {
		keys = append(keys, string(found.Manager)+":"+name)
	}
	return keys
}

type knownServices struct {
	byName
	Type types.String `tfsdk:"type"`
}

func (s *knownServices) Ask() kinds.ServiceList {
	return kinds.ServiceList{Type: s.Type.ValueString()}
}

func (s *knownServices) Keys(found kinds.Listing, _ func(string)) []string {
	return s.matching(found.Names)
}
