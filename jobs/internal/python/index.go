package python

import (
	_ "embed"
	"net/url"
	"strings"
)

//go:embed pip.py
var pipWrapper string

func (e *environment) hasSources() bool { return e.spec.IndexURL != "" || len(e.spec.FindLinks) > 0 }

// sourceVariables lead the manager to the index and the links. No URL gets on a command line, since any part may be a token.
func (e *environment) sourceVariables() map[string]string {
	var links []string
	for _, link := range e.spec.FindLinks {
		if strings.HasPrefix(link, "/") {
			link = (&url.URL{Scheme: "file", Path: link}).String() // pip would split it at a space.
		}
		links = append(links, strings.ReplaceAll(link, ",", "%2C")) // uv would split it there.
	}
	variables := map[string]string{}
	set := func(name, value string) {
		if value != "" {
			variables[name] = value
		}
	}
	if e.usesUV() {
		set("UV_DEFAULT_INDEX", string(e.spec.IndexURL))
		set("UV_INDEX_URL", string(e.spec.IndexURL)) // For old releases.
		set("UV_FIND_LINKS", strings.Join(links, ","))
	} else if e.hasSources() {
		set("PIP_INDEX_URL", string(e.spec.IndexURL))
		set("PIP_FIND_LINKS", strings.Join(links, " "))
		set("TFSYSTEM_PIP", pipWrapper)
	}
	return variables
}
