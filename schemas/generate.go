package schemas

// The JSON Schemas in the folder json come from the types of this package, and their comments.
//go:generate go run -C .. ./deploy/lab/contract
