package mirror

import (
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/tree"
)

// maxHops bounds how many of the host's links one name may pass.
const maxHops = 8

// followLinks renames the entries that lie beyond a link of the host's own, such as /usr/local/man, to where that leads.
// All later steps, and the record, then have names without links.
func (s *Survey) followLinks(ctx context.Context, host jobs.Host) error {
	for range maxHops {
		targets, err := s.linkTargets(ctx, host)
		if err != nil || len(targets) == 0 {
			return err
		}
		if s.next.entries, err = reroute(s.next.entries, targets); err != nil {
			return schemas.Failf(schemas.CodeHost, "through the host's links, %v; move that link away, or choose another path", err)
		}
		if err := s.statClaims(ctx, host, nil); err != nil {
			return err
		}
	}
	return nil
}

// linkTargets says where the links in the place of directories lead. It leaves out one that leads
// outside the root, or that was made by an account which does not own the root anyway.
func (s *Survey) linkTargets(ctx context.Context, host jobs.Host) (map[string]string, error) {
	targets := map[string]string{}
	for _, entry := range s.next.entries {
		held := s.nodes[entry.Name]
		if held.kind != schemas.Symlink || !s.isInTheWay(entry) || held.uid != 0 && held.uid != s.nodes["."].uid {
			continue
		}
		resolved, err := host.Resolve(ctx, path.Join(s.root, entry.Name))
		if err != nil {
			return nil, err
		}
		if target, inside := strings.CutPrefix(path.Clean(resolved)+"/", s.root+"/"); inside && path.Clean(target) != entry.Name {
			targets[entry.Name] = path.Clean(target)
		}
	}
	return targets, nil
}

func reroute(entries tree.Manifest, targets map[string]string) (tree.Manifest, error) {
	var builder tree.Builder
	for _, entry := range entries {
		for above := entry.Name; above != "."; above = path.Dir(above) {
			if target, linked := targets[above]; linked {
				entry.Name = path.Join(target, entry.Name[len(above):])
				break
			}
		}
		if entry.Name == "." {
			continue
		}
		if err := builder.Add(entry); err != nil {
			return nil, err
		}
	}
	return builder.Manifest(), nil
}
