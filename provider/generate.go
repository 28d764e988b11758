package provider

// The reference pages under docs come from the schema, examples and templates.
//go:generate go run -C .. ./deploy/lab/reference
