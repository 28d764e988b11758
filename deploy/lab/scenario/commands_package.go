package scenario

import (
	"context"
	"strings"

	"terraform.local/tfsystem/deploy/lab/packages"
)

func (s *story) publish(args []string) outcome {
	p := packages.Package{Name: args[2], Version: args[3], Files: map[string]string{}}
	for _, arg := range args[4:] {
		switch key, value, _ := strings.Cut(arg, "="); {
		case strings.HasPrefix(key, "/"):
			p.Files[key] = s.script.ReadFile(value)
		case key == "depends":
			p.Depends = append(p.Depends, value)
		case key == "provides":
			p.Provides = append(p.Provides, value)
		case key == "conflicts":
			p.Conflicts = append(p.Conflicts, value)
		case key == "after_install":
			p.AfterInstall = value
		case key == "repository":
			p.Repository = value
		default:
			s.script.Fatalf("bad package option %q", arg)
		}
	}
	s.script.Check(packages.Publish(s.host(args[0]), packages.Format(args[1]), p))
	return outcome{}
}

func (s *story) offerServers(args []string) outcome {
	s.script.Check(s.host(args[0]).OfferServers(context.Background()))
	return outcome{}
}
