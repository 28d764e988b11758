package record

import (
	"context"

	"terraform.local/tfsystem/schemas"
)

// maxProbes bounds the work and the reply of one survey.
const maxProbes = 4096

// ResourceProbe is the probe of the resource with an id.
type ResourceProbe struct {
	ID string
	*schemas.Probe
}

// Probes lists those of the resources in the job's project. A record that cannot be used has none.
func (j *Job) Probes(ctx context.Context) (probes []ResourceProbe, err error) {
	if j.Resource == nil {
		return nil, errNoResource
	}
	err = j.read(ctx, func(d *draft) {
		for id, r := range d.resources() {
			if r.Probe != nil && !r.Withdrawn && r.Project == j.Resource.Project && len(probes) < maxProbes {
				probes = append(probes, ResourceProbe{id, r.Probe})
			}
		}
	})
	return probes, err
}
