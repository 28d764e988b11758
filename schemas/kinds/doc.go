// Package kinds declares each kind of thing that can be managed on a host.
package kinds
