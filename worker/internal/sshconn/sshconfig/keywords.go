package sshconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
)

// formerNames has today's name for each older one.
var formerNames = map[string]string{
	"challengeresponseauthentication": "kbdinteractiveauthentication", "skeyauthentication": "kbdinteractiveauthentication",
	"tisauthentication": "kbdinteractiveauthentication", "dsaauthentication": "pubkeyauthentication",
	"pubkeyacceptedkeytypes": "pubkeyacceptedalgorithms", "identityfile2": "identityfile",
}

// harmless are the keywords of OpenSSH 10.5, and of its builds by Apple, Debian and Red Hat, that forbid nothing which we do.
// Any other may be a misspelt limit, or a new one.
var harmless = strings.Fields(`
	addkeystoagent afstokenpassing applemultipath batchmode channeltimeout cipher clearallforwardings compression compressionlevel
	connectionattempts controlmaster controlpath controlpersist dynamicforward enableescapecommandline enablesshkeysign escapechar
	exitonforwardfailure fallbacktorsh fingerprinthash forkafterauthentication forwardagent forwardx11 forwardx11timeout
	forwardx11trusted gatewayports globalknownhostsfile2 gssapiauthentication gssapiclientidentity gssapidelegatecredentials
	gssapikexalgorithms gssapikeyexchange gssapirenewalforcesrekey gssapiserveridentity gssapitrustdns hashknownhosts
	hostbasedacceptedalgorithms hostbasedauthentication hostbasedkeytypes ipqos kbdinteractivedevices keepalive kerberosauthentication
	kerberostgtpassing localcommand localforward loglevel logverbose nohostauthenticationforlocalhost obscurekeystroketiming
	permitlocalcommand permitremoteopen pkcs11provider protocol protocolkeepalives proxyusefdpass remotecommand remoteforward requesttty
	rhostsauthentication rhostsrsaauthentication rsaauthentication securitykeyprovider sendenv serveralivecountmax serveraliveinterval
	sessiontype setenv setuptimeout smartcarddevice stdinnull streamlocalbindmask streamlocalbindunlink syslogfacility tcpkeepalive
	tunnel tunneldevice updatehostkeys useblacklistedkeys usekeychain useprivilegedport userknownhostsfile2 useroaming usersh
	verifyhostkeydns versionaddendum visualhostkey warnweakcrypto xauthlocation`)

// setters has the keywords that are honoured. One that refuses its value says why in the line's err.
var setters = map[string]func(h *Host, l *line){
	"ignoreunknown":         func(h *Host, l *line) { h.ignored = strings.Split(strings.ToLower(l.words[0]), ",") },
	"hostname":              func(h *Host, l *line) { h.Name = l.words[0] },
	"user":                  func(h *Host, l *line) { h.User = l.words[0] },
	"port":                  func(h *Host, l *line) { h.Port = l.port() },
	"tag":                   func(h *Host, l *line) { h.tag = l.words[0] },
	"connecttimeout":        func(h *Host, l *line) { h.ConnectTimeout = l.timeout() },
	"hostkeyalias":          func(h *Host, l *line) { h.KeyAlias = strings.ToLower(l.words[0]) },
	"identityagent":         func(h *Host, l *line) { h.AgentSocket = l.words[0] },
	"identityfile":          func(h *Host, l *line) { h.IdentityFiles = append(h.IdentityFiles, l.words[0]) },
	"identitiesonly":        func(h *Host, l *line) { h.IdentitiesOnly = l.isYes() },
	"certificatefile":       func(h *Host, l *line) { h.CertificateFiles = append(h.CertificateFiles, l.words[0]) },
	"userknownhostsfile":    func(h *Host, l *line) { h.UserKnownHosts = l.words },
	"globalknownhostsfile":  func(h *Host, l *line) { h.GlobalKnownHosts = l.words },
	"stricthostkeychecking": func(h *Host, l *line) { h.Policy = choose(l, policies) },
	"proxycommand": func(h *Host, l *line) {
		if l.unlessNone() != nil {
			h.ProxyCommand = l.text
		}
	},
	"proxyjump": func(h *Host, l *line) {
		if l.unlessNone() != nil {
			h.ProxyJump = strings.Split(l.words[0], ",")
		}
	},
	"knownhostscommand": func(h *Host, l *line) {
		if l.unlessNone() != nil {
			h.KnownHostsCommand = &KnownHostsCommand{Words: l.words}
		}
	},

	"canonicaldomains":            func(h *Host, l *line) { h.canonical.domains = l.unlessNone() },
	"canonicalizepermittedcnames": func(h *Host, l *line) { h.canonical.cnames = l.unlessNone() },
	"canonicalizemaxdots":         func(h *Host, l *line) { h.canonical.maxDots = new(l.number()) },
	"canonicalizefallbacklocal":   func(h *Host, l *line) { h.canonical.noFallback = !l.isYes() },
	"canonicalizehostname": func(h *Host, l *line) {
		h.canonical.proxied = strings.EqualFold(l.words[0], "always")
		h.canonical.direct = h.canonical.proxied || l.isYes()
	},

	"ciphers":                      func(h *Host, l *line) { h.Ciphers = Algorithms(l.words[0]) },
	"macs":                         func(h *Host, l *line) { h.MACs = Algorithms(l.words[0]) },
	"kexalgorithms":                func(h *Host, l *line) { h.KeyExchanges = Algorithms(l.words[0]) },
	"hostkeyalgorithms":            func(h *Host, l *line) { h.HostKeys = Algorithms(l.words[0]) },
	"casignaturealgorithms":        func(h *Host, l *line) { h.Authorities = Algorithms(l.words[0]) },
	"pubkeyacceptedalgorithms":     func(h *Host, l *line) { h.UserKeys = Algorithms(l.words[0]) },
	"requiredrsasize":              func(h *Host, l *line) { h.RSABits = l.number() },
	"rekeylimit":                   func(h *Host, l *line) { h.RekeyBytes, l.err = parseSize(l.words[0]) },
	"revokedhostkeys":              func(h *Host, l *line) { h.RevokedFiles = l.words },
	"checkhostip":                  func(h *Host, l *line) { h.CheckHostIP = l.isYes() },
	"bindaddress":                  func(h *Host, l *line) { h.BindAddress = l.words[0] },
	"bindinterface":                func(h *Host, l *line) { h.BindInterface = l.words[0] },
	"addressfamily":                func(h *Host, l *line) { h.Network = choose(l, networks) },
	"refuseconnection":             func(_ *Host, l *line) { l.err = errors.New("RefuseConnection forbids this host: " + l.words[0]) },
	"preferredauthentications":     func(h *Host, l *line) { h.Methods = strings.Split(l.words[0], ",") },
	"pubkeyauthentication":         func(h *Host, l *line) { h.NoKeys = !choose(l, keyUses) },
	"passwordauthentication":       func(h *Host, l *line) { h.NoPassword = !l.isYes() || h.NoPassword },
	"kbdinteractiveauthentication": func(h *Host, l *line) { h.NoPrompts = !l.isYes() || h.NoPrompts },
	"numberofpasswordprompts": func(h *Host, l *line) {
		if l.number() == 0 {
			h.NoPassword, h.NoPrompts = true, true
		}
	},
}

var (
	booleans = map[string]bool{"yes": true, "true": true, "no": false, "false": false}
	keyUses  = map[string]bool{"yes": true, "true": true, "unbound": true, "host-bound": true, "no": false, "false": false}
	networks = map[string]string{"any": "", "inet": "tcp4", "inet6": "tcp6"}
	policies = map[string]schemas.HostKeyPolicy{
		"yes": schemas.Strict, "true": schemas.Strict, "ask": schemas.Strict, // nobody is there to ask
		"accept-new": schemas.AcceptNew, "no": schemas.Off, "false": schemas.Off, "off": schemas.Off,
	}
)

func choose[T any](l *line, choices map[string]T) T {
	choice, ok := choices[strings.ToLower(l.words[0])]
	if !ok {
		l.err = fmt.Errorf("%q is not a value of %s", l.words[0], l.keyword)
	}
	return choice
}

func (l *line) isYes() bool { return choose(l, booleans) }

func (l *line) unlessNone() []string {
	if strings.EqualFold(l.words[0], "none") {
		return nil
	}
	return l.words
}

func (l *line) number() int {
	n, err := strconv.ParseUint(l.words[0], 10, 31)
	if err != nil {
		l.err = fmt.Errorf("the value of %s is not a number", l.keyword)
	}
	return int(n)
}

func (l *line) port() int {
	port, err := strconv.ParseUint(l.words[0], 10, 16)
	if err != nil || port == 0 {
		l.err = errors.New("the port is not a number from 1 to 65535")
	}
	return int(port)
}

func (l *line) timeout() time.Duration {
	text := strings.ToLower(l.words[0])
	if strings.TrimRight(text, "0123456789") != text {
		text += "s"
	}
	timeout, err := time.ParseDuration(text)
	if text != "none" && (err != nil || timeout < 0) {
		l.err = errors.New("the timeout is not a number of seconds")
	}
	return timeout
}

var size = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?)([bkmgt]?)$`)

func parseSize(text string) (uint64, error) {
	text = strings.ToLower(text)
	if text == "default" || text == "none" {
		return 0, nil
	}
	parts := size.FindStringSubmatch(text)
	if parts == nil {
		return 0, errors.New("the limit is not a size, such as 1G")
	}
	count, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
	unit := 1 << (10 * strings.Index("bkmgt", parts[2]))
	return uint64(min(count*float64(unit), 1<<62)), nil
}
