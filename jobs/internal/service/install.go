package service

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// linkFolders has the ending of the folder that gets the link, for each setting of [Install].
	linkFolders = map[string]string{"WantedBy": ".wants", "RequiredBy": ".requires", "UpheldBy": ".upholds"}
	unitName    = regexp.MustCompile(`^[\w:\\.-]+(@[\w:\\.-]*)?\.(target|service|socket|timer|path|mount|automount|swap|slice|device)$`)
)

// installFolders reads the headings and settings that look.sh has picked from a unit's files, each of which starts with "# PATH".
// It returns the folders in which systemctl enable would link the unit, and whether it could tell them all.
func installFolders(unit string, lines []string) (folders []string, certain bool) {
	name := strings.TrimSuffix(unit, path.Ext(unit))
	prefix, instance, _ := strings.Cut(name, "@")
	specifiers := strings.NewReplacer("%n", unit, "%N", name, "%p", prefix, "%i", instance)
	own := []string{unit + ".d", prefix + "@" + path.Ext(unit) + ".d"}
	targets, counts, section := map[string][]string{}, true, ""
	for _, line := range lines {
		switch key, value, isSetting := strings.Cut(strings.TrimSpace(line), "="); {
		case strings.HasPrefix(key, "# /"):
			// The drop-ins that several units share have no say in this.
			folder := path.Base(path.Dir(key))
			counts, section = path.Ext(key) != ".conf" || slices.Contains(own, folder), ""
		case !isSetting:
			section = key
		case !counts || section != "[Install]":
		case strings.TrimSpace(value) == "":
			delete(targets, strings.TrimSpace(key))
		default:
			key = strings.TrimSpace(key)
			targets[key] = append(targets[key], strings.Fields(specifiers.Replace(value))...)
		}
	}
	certain = true
	for key, ending := range linkFolders {
		for _, target := range targets[key] {
			if target = strings.Trim(target, `"'`); unitName.MatchString(target) {
				folders = append(folders, target+ending)
			} else {
				certain = false
			}
		}
	}
	return folders, certain
}

// compareLinks reports whether a link that [Install] asks for is missing and, if so, which of the others it does not ask for.
// While none is missing, the others may be somebody's own.
func (p properties) compareLinks() (missing bool, old []string) {
	folders, certain := installFolders(p.get("Id"), p["install"])
	// Versions before 254 ignore UpheldBy, so its link cannot be insisted on.
	lacking := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return path.Ext(folder) == ".upholds" })
	for _, link := range p["link"] {
		folder := path.Base(path.Dir(link))
		if !strings.HasPrefix(link, "/run/") {
			lacking = slices.DeleteFunc(lacking, func(wanted string) bool { return wanted == folder })
		}
		if certain && p.isAdmins(link) && !slices.Contains(folders, folder) {
			old = append(old, link)
		}
	}
	if len(lacking) == 0 {
		return false, nil
	}
	return true, old
}

// hasOwnLinks leaves out the links that packages ship.
func (p properties) hasOwnLinks() bool {
	return slices.ContainsFunc(p["link"], func(link string) bool { return p.isAdmins(link) || strings.HasPrefix(link, "/run/") })
}

// isAdmins reports whether a link is where systemctl enable puts them.
func (p properties) isAdmins(link string) bool { return strings.HasPrefix(link, p.get("admin")+"/") }
