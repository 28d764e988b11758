// Package kinds declares each kind of thing that can be managed on a host: its spec, which is also its Terraform schema,
// its state, and whatever it does otherwise than the defaults of package catalog. Package field explains the tags.
package kinds
