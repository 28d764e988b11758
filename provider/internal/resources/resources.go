// Package resources lists the provider's resources, data sources and list resources.
// A kind has a file here only for what package declare cannot derive from its tags.
package resources

import (
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/inventorydata"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/schemas/catalog"
)

// custom returns the resources that have a model.
func custom() []*declare.Resource {
	return []*declare.Resource{
		declare.Custom(new(acl), nil, nil),
		declare.Custom(new(archive), archiveDocs, nil),
		declare.Custom(new(authorizedKeys), nil, nil),
		declare.Custom(new(command), commandDocs, commandOverrides),
		declare.Custom(new(cron), nil, nil),
		declare.Custom(new(debconf), nil, nil),
		declare.Custom(new(dir), dirDocs, nil),
		declare.Custom(new(download), nil, nil),
		declare.Custom(new(file), fileDocs, nil),
		declare.Custom(new(firewallRule), nil, nil),
		declare.Custom(new(group), accountDocs, nil),
		declare.Custom(new(ini), nil, nil),
		declare.Custom(new(kernelModule), nil, nil),
		declare.Custom(new(line), nil, nil),
		declare.Custom(new(mount), nil, nil),
		declare.Custom(new(pkg), pkgDocs, pkgOverrides),
		declare.Custom(new(python), pythonDocs, nil),
		declare.Custom(new(reboot), rebootDocs, nil),
		declare.Custom(new(release), releaseDocs, releaseOverrides),
		declare.Custom(new(replace), nil, nil),
		declare.Custom(new(repo), repoDocs, nil),
		declare.Custom(new(service), serviceDocs, nil),
		declare.Custom(new(upgrade), upgradeDocs, nil),
		declare.Custom(new(user), accountDocs, nil),
		declare.Custom(new(waitFor), waitDocs, nil),
	}
}

// All returns every kind of resource, by name.
var All = sync.OnceValue(func() map[string]*declare.Resource {
	all := map[string]*declare.Resource{}
	for _, r := range custom() {
		all[r.Name] = r
	}
	for name, kind := range catalog.All() {
		if kind.Resource != nil && all[name] == nil {
			all[name] = declare.Plain(kind)
		}
	}
	return all
})

// Resources returns every resource.
func Resources() (all []func() resource.Resource) {
	for _, r := range All() {
		all = append(all, r.New)
	}
	return all
}

// DataSources returns every data source.
func DataSources() []func() datasource.DataSource {
	all := []func() datasource.DataSource{
		fileData.Build(), dirData.Build(), commandData.Build(), userData.Build(), groupData.Build(),
		pkgData.Build(), pkgSearchData.Build(), serviceData.Build(), systemdUnitDataSource, inventorydata.New,
	}
	for _, kind := range catalog.All() {
		if kind.DataSource != nil {
			all = append(all, query.Plain(kind))
		}
	}
	return all
}
