package connection

import (
	"errors"
	"fmt"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/sshsyntax"
)

// harmless options tune OpenSSH's own connection, and have no say in where it leads.
var harmless = lists.Set([]string{
	"batchmode", "compression", "connectionattempts", "connecttimeout", "controlmaster", "controlpath", "controlpersist", "forwardagent",
	"gssapiauthentication", "loglevel", "preferredauthentications", "serveralivecountmax", "serveraliveinterval", "tcpkeepalive", "identitiesonly",
})

// readOptions takes from ssh's arguments what has a setting here. With routed, the provider block has taken the place of the rest.
func readOptions(arguments string, ssh *schemas.SSH, routed bool) error {
	words, err := sshsyntax.Words(arguments)
	if err != nil {
		return errors.New("has a quote that is not closed")
	}
	for len(words) > 0 {
		var flag, value string
		if flag, value, words = nextFlag(words); !readOption(flag, value, ssh) && !routed {
			keyword, _ := splitOption(value)
			if flag != "-o" || keyword == "" {
				keyword = flag
			}
			return fmt.Errorf("%s is not supported; say the same with ssh.jump, or in the file that ssh.config_file names", keyword)
		}
	}
	return nil
}

// nextFlag knows the flags that take a value only as far as readOption does.
func nextFlag(words []string) (flag, value string, rest []string) {
	flag, rest = words[0], words[1:]
	switch {
	case !strings.HasPrefix(flag, "-") || len(flag) < 2:
		return "an argument that is no flag", "", rest
	case len(flag) > 2:
		return flag[:2], flag[2:], rest
	case (flag == "-o" || flag == "-J") && len(rest) > 0:
		return flag, rest[0], rest[1:]
	}
	return flag, "", rest
}

func splitOption(option string) (keyword, value string) {
	at := strings.IndexAny(option, "= \t")
	if at < 0 {
		return option, ""
	}
	return option[:at], strings.Trim(option[at:], "= \t")
}

// readOption passes over what loosens the check of host keys.
func readOption(flag, option string, ssh *schemas.SSH) (understood bool) {
	keyword, value := splitOption(option)
	switch flag {
	case "-A", "-C", "-q":
		return option == ""
	case "-J":
		keyword, value = "proxyjump", option
	case "-o":
	default:
		return false
	}
	switch keyword = strings.ToLower(keyword); keyword {
	case "proxyjump":
		return readJump(value, ssh)
	case "stricthostkeychecking":
		if lower := strings.ToLower(value); lower == "yes" || lower == "true" || lower == "ask" {
			ssh.HostKeyPolicy = schemas.Strict
		}
		return true
	case "userknownhostsfile":
		return value == "/dev/null"
	}
	return harmless[keyword]
}

// readJump keeps the first, as ssh does.
func readJump(value string, ssh *schemas.SSH) (understood bool) {
	jump := strings.Split(value, ",")
	for _, host := range jump {
		if _, err := schemas.ParseEndpoint(host); err != nil || strings.Contains(host, "%") || strings.EqualFold(host, "none") {
			return false
		}
	}
	if ssh.Jump == nil {
		ssh.Jump = jump
	}
	return true
}
