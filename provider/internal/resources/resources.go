// Package resources has the Terraform schema of every kind, and the model that
// translates between its attributes and its spec. Package lifecycle does the rest.
package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// Resources returns every resource.
func Resources() []func() resource.Resource {
	return []func() resource.Resource{
		fileResource, lineResource, blockResource, linkResource, downloadResource, dirResource, archiveResource,
		commandResource, cronResource, userResource, groupResource, authorizedKeysResource,
		pkgResource, repoResource, pythonResource, serviceResource, sysctlResource, hostnameResource, rebootResource,
	}
}

// DataSources returns every data source.
func DataSources() []func() datasource.DataSource {
	return []func() datasource.DataSource{
		fileDataSource, dirDataSource, commandDataSource, infoDataSource, userDataSource, groupDataSource,
		pkgDataSource, pkgSearchDataSource, serviceDataSource, systemdUnitDataSource,
	}
}
