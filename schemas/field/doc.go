// Package field reads the tags of the structs that declare kinds, and has the field types that many kinds share.
//
//	Before LinePattern `json:"before,omitempty" secret:"always" attr:"optional,conflicts=after"`
//
// The json tag names a field, on the wire and in Terraform. The secret tag keeps it out of the history's clear text, as
// package schemas describes; with "write-only" the attribute is write-only too. The attr tag lists options.
//
// # Types
//
// A field is a string, a bool, an integer, bytes (base64 in Terraform), a type with UnmarshalText, or a list or map of these.
// Its zero value means unset, so take a pointer where "", 0 or false can be asked for, and for the elements of a map that may
// hold null. A type validates itself if it is a [Checker], and ignores spelling if it is a [Cleaner].
// Shared ones are [Path], [FilePath], [AccountName], [ID], [Content], [Bytes], [Script], [Env] and [List], and Ensure, Mode, ModeChange and Duration of package schemas.
//
// # Roles
//
// A field with one of these options is an attribute.
//
//	required    must be set
//	optional    may be set
//	needed      must be set unless ensure is "absent"; the spec must have the field as_found
//	importable  may be set, and an import fills it in
//	default=X   is X unless it is set
//	computed    is set by the plan of a model
//	output      is set by a host; on a field of the state, it needs no model
//
// # Options of an attribute
//
//	key            names the thing; a change replaces the resource
//	replace        a change replaces the resource; of an importable one, only that from one value to another
//	conflicts=a|b  cannot be set with these
//	one_of=a|b     exactly one of this and these must be set
//	requires=a|b   can be set only with these
//	by_host        adds the attribute NAME_by_host, a map with a text for each host
//	rendered       adds the attribute render, which makes its text a template for each host
//	cleaned        is sent to hosts in its Clean spelling
//	apply_only     is not sent with a refresh or an import
//	filled         is what the host has if it is unset, and is then not managed
//	nullable       is a list that may hold null
//	private        is content of the spec's ContentFile; the state has its digest, unless everyone may read that file
//	sensitive      is hidden in plans
//	credentials    may hold a password, so Terraform does not quote it in an error
//
// # Options for tfsystem replay, adopt and recover
//
//	prunes         has the spec remove what it does not list, which replay does only with --delete
//	setting        no host can tell it, so recover takes it from the history
//	unrecoverable  recover cannot bring it back, and says so
//	unadopted      is left out of a block, unless the history has it and an import fills it in
//	same_as=a      says the same as a in another way
//	fetched        goes into a local file, named by source, if it is too large for a block
//	invocation     is a part of what tells one command from another
//
// # Options of a state's field
//
//	reports=a   tells of the spec's field a; by default, of that with its own name
//	never_null  an output shows its zero value, and not null
package field
