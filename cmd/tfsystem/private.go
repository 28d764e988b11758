package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

const privateAdvice = "Keep it out of version control."

func addShowPrivateFlag(command *cobra.Command, show *bool) {
	command.Flags().BoolVar(show, "show-private", false, "include the content of files that not everyone on the host may read")
}

// makeOutputPrivate precedes private content. If that goes to a file, it closes the file to all but its owner.
func makeOutputPrivate(command *cobra.Command) error {
	out, isFile := command.OutOrStdout().(*os.File)
	if !isFile {
		return nil
	}
	info, err := out.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := out.Chmod(info.Mode() &^ groupAndOthers); err != nil {
		return fmt.Errorf("the output would hold private content, and cannot be closed to others; send it to a file of your own: %w", err)
	}
	printNotes(command, []string{"The output holds private content, so only its owner may read it. " + privateAdvice})
	return nil
}
