// Command contract writes the JSON Schemas of jobs, events and specs to schemas/json. Run it at the top of the checkout.
package main

import (
	"log"
	"os"
	"path/filepath"
)

const (
	sourceDir = "schemas"
	outputDir = "schemas/json"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("contract: ")
	if err := write(); err != nil {
		log.Fatal(err)
	}
}

func write() error {
	files, err := generate()
	if err != nil {
		return err
	}
	if err := os.RemoveAll(outputDir); err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(outputDir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
