// Command reference brings the generated pages under docs up to date. It runs at the top of the
// checkout, with terraform and tfplugindocs on PATH.
//
// tfplugindocs empties the guides folder of its target, and cannot install a provider from outside
// the registry. So it works in a scratch folder, from a schema that Terraform has printed.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("reference: ")
	check := flag.Bool("check", false, "change nothing, and fail if a page is out of date")
	flag.Parse()
	if err := run(*check); err != nil {
		log.Fatal(err)
	}
}

func run(check bool) error {
	scratch, err := os.MkdirTemp("", "tfsystem-reference-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	fresh, err := render(scratch)
	if err != nil {
		return err
	}
	current, err := readPages("docs")
	if err != nil {
		return err
	}
	stale := current.differingFrom(fresh)
	if check && len(stale) > 0 {
		return fmt.Errorf("out of date in docs: %s; run make docs and commit the result", strings.Join(stale, ", "))
	}
	return fresh.store("docs", stale)
}
