// Package layout has no code. Its tests hold the checkout to the layout in docs/architecture.md.
package layout
