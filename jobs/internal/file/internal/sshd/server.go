package sshd

import (
	"context"
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/shellwords"
)

//go:embed server.sh
var serverScript string

// mainFiles are where systems keep the configuration. The first that is there counts.
var mainFiles = []string{configDir + "/sshd_config", "/usr/etc/ssh/sshd_config", "/usr/local/etc/ssh/sshd_config"}

// usualInclude is fetched with them, which spares most hosts a round trip.
const usualInclude = configDir + "/sshd_config.d/*.conf"

// server is the configuration of the one that the job came through.
type server struct {
	settings             []setting
	isDropbear, isDebian bool
}

// Read takes a file that the job's account cannot read for empty.
func Read(ctx context.Context, host jobs.Host, name string, user jobs.UserEntry) (Rules, error) {
	s, err := readServer(ctx, host)
	if err != nil {
		return Rules{}, err
	}
	who := login{user: name}
	if slices.ContainsFunc(s.settings, func(s setting) bool { return s.within != nil }) {
		if who, err = describeLogin(ctx, host, name); err != nil {
			return Rules{}, err
		}
	}
	rules := rulesOf(s.settings, who, user)
	rules.Dropbear, rules.TrustsOwnGroup = s.isDropbear, s.isDebian
	return rules, nil
}

// ListsRevokedKeysIn reports whether sshd would refuse every key without a file. Only those in its own folder are looked for.
func ListsRevokedKeysIn(ctx context.Context, host jobs.Host, file string) (bool, error) {
	if !strings.HasPrefix(file, configDir+"/") {
		return false, nil
	}
	s, err := readServer(ctx, host)
	return slices.ContainsFunc(s.settings, func(s setting) bool { return s.keyword == revokedKeys && slices.Contains(s.values, file) }), err
}

func readServer(ctx context.Context, host jobs.Host) (server, error) {
	files := configFiles{host: host, known: map[string][]string{}}
	about, err := files.fetch(ctx, "describe_server", slices.Concat(mainFiles, []string{usualInclude})...)
	if err != nil {
		return server{}, err
	}
	program, system, commandLine := about.next(), about.next(), about.next()
	if program == "dropbear" {
		return server{settings: []setting{{keyword: authorizedKeysFile, values: []string{kinds.DefaultKeyFile}}}, isDropbear: true}, nil
	}
	p := parser{read: func(pattern string) ([]string, error) { return files.read(ctx, pattern) }}
	mainFile, options := readCommandLine(commandLine)
	for _, usual := range mainFiles {
		if mainFile == "" && files.known[usual] != nil {
			mainFile = usual
		}
	}
	if mainFile != "" {
		options = append(options, "Include "+mainFile)
	}
	err = p.parse(strings.Join(options, "\n"), nil, 0)
	return server{settings: p.settings, isDebian: system == "debian"}, err
}

// commandOption is -f or -o with its value. The title of a process keeps no quotes, so that ends at the next option.
var commandOption = regexp.MustCompile(`^[46DdeiqR]*([fo]) ?(.+)`)

// readCommandLine returns the configuration file that sshd was given, and the lines that go before it.
func readCommandLine(line string) (file string, options []string) {
	line, _, _ = strings.Cut(line, " [listener]")
	for part := range strings.SplitSeq(line, " -") {
		switch match := commandOption.FindStringSubmatch(strings.TrimSpace(part)); {
		case match == nil:
		case match[1] == "f":
			file = shellwords.Quote(match[2])
		default:
			options = append(options, match[2])
		}
	}
	return file, options
}

func describeLogin(ctx context.Context, host jobs.Host, name string) (login, error) {
	printed, err := jobs.Must(ctx, host.Query, "look up the user's groups", serverScript+jobs.Script("describe_login %s", name))
	connection, groups, _ := strings.Cut(printed, "\x00")
	who := login{user: name, groups: strings.FieldsFunc(groups, func(r rune) bool { return r == 0 })}
	if words := strings.Fields(connection); len(words) == 4 {
		who.address, who.localAddress, who.localPort = words[0], words[2], words[3]
	}
	return who, err
}

// configFiles has the content of the files that each pattern names.
type configFiles struct {
	host  jobs.Host
	known map[string][]string
}

func (c configFiles) read(ctx context.Context, pattern string) (contents []string, err error) {
	if _, known := c.known[pattern]; !known {
		_, err = c.fetch(ctx, ":", pattern)
	}
	return c.known[pattern], err
}

// fetch returns what one more command prints.
func (c configFiles) fetch(ctx context.Context, command string, patterns ...string) (*fields, error) {
	script := serverScript
	for _, pattern := range patterns {
		script += "show " + Glob(pattern) + "\n"
	}
	printed, err := jobs.Must(ctx, c.host.Query, "read the configuration of sshd", script+command)
	answer := &fields{printed}
	for _, pattern := range patterns {
		c.known[pattern] = nil
		for file := answer.next(); file != ""; file = answer.next() {
			c.known[pattern] = append(c.known[pattern], file[1:])
		}
	}
	return answer, err
}

// fields are texts that each end in a NUL.
type fields struct{ rest string }

func (f *fields) next() (field string) {
	field, f.rest, _ = strings.Cut(f.rest, "\x00")
	return field
}

var literalText = regexp.MustCompile(`[^*?\[\]!]+`)

// Glob is a shell word in which only the wildcards of a pattern mean anything.
func Glob(pattern string) string {
	return literalText.ReplaceAllStringFunc(pattern, shellwords.Quote)
}
