// Package provider is the Terraform provider. It turns every operation into
// jobs for a broker, and never talks to a host itself.
package provider

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/functions"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/resources"
	"terraform.local/tfsystem/provider/internal/settings"
)

// Address is the provider's source in required_providers.
const Address = "terraform.local/tfsystem/system"

// Queues opens the queue, at the first job. Whoever gives it to New closes what it has opened.
type Queues interface {
	// Embed starts a broker and a worker on a data folder.
	Embed(dataDir string) (*broker.Client, error)
	Connect(broker.Remote) (*broker.Client, error)
}

type system struct {
	version string
	queues  Queues
	session atomic.Pointer[lifecycle.Session]
}

// New returns the provider. The process must call end before it exits, so that the apply learns what it has planned.
func New(version string, queues Queues) (_ provider.ProviderWithFunctions, end func()) {
	s := &system{version: version, queues: queues}
	return s, func() {
		if session := s.session.Load(); session != nil {
			session.Plans.Save()
		}
	}
}

func (s *system) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "system", s.version
}

func (*system) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = settings.Schema()
}

func (s *system) Configure(_ context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	read, err := settings.Read(req.Config.Raw)
	if err != nil {
		resp.Diagnostics.AddError("Invalid provider settings", err.Error()+".")
		return
	}
	session := newSession(read, s.queues)
	if _, err := broker.RunLabels(); err != nil {
		resp.Diagnostics.AddError("Invalid labels", err.Error()+".")
		return
	}
	saved := planned.SavedTag()
	session.Operation = planned.Operation(saved)
	if err := session.ReadLimit(saved); err != nil {
		resp.Diagnostics.AddError("Invalid limit", err.Error()+".")
		return
	}
	if path, digest := read.AnsibleInventory(); path != "" {
		if err := session.Plans.Confirm(path, digest); err != nil {
			resp.Diagnostics.AddError("Invalid provider settings", "ansible_inventory: "+err.Error()+".")
			return
		}
	}
	s.session.Store(session)
	resp.ResourceData, resp.DataSourceData, resp.ListResourceData = session, session, session
}

func newSession(read *settings.Settings, queues Queues) *lifecycle.Session {
	return lifecycle.NewSession(read, func() (*broker.Client, error) {
		switch {
		case read.QueueUnknown:
			return nil, errors.New("the provider's queue is known only after apply")
		case read.Queue != nil:
			return queues.Connect(*read.Queue)
		}
		return queues.Embed(read.DataDir)
	})
}

func (*system) Resources(context.Context) []func() resource.Resource { return resources.Resources() }

func (*system) DataSources(context.Context) []func() datasource.DataSource {
	return resources.DataSources()
}

func (*system) ListResources(context.Context) []func() list.ListResource { return resources.Lists() }

func (*system) Functions(context.Context) []func() function.Function { return functions.All() }
