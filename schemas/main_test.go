package schemas_test

import (
	"flag"
	"testing"
)

var update = flag.Bool("update", false, "rewrite testdata/wire")

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	m.Run()
}
