// Package version names the release that both programs belong to.
package version

// Version is replaced in a release build, with -ldflags -X.
var Version = "0.2.0"
