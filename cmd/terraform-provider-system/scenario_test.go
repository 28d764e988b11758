package main

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

func TestScenarios(t *testing.T) { scenario.Run(t, "testdata/scenarios") }
