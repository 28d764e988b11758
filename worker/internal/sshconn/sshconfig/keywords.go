package sshconfig

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
)

type setter func(*Host, line) error

// setterOf is nil for a keyword that is not honoured.
func setterOf(keyword string) setter {
	for _, group := range []map[string]setter{setters, limiters, canonicalizers} {
		if set := group[keyword]; set != nil {
			return set
		}
	}
	return nil
}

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

var isYes = map[string]bool{"yes": true, "true": true, "no": false, "false": false}

var setters = map[string]setter{
	"ignoreunknown":        always(func(h *Host, l line) { h.ignored = strings.Split(strings.ToLower(l.words[0]), ",") }),
	"hostname":             always(func(h *Host, l line) { h.Name = l.words[0] }),
	"user":                 always(func(h *Host, l line) { h.User = l.words[0] }),
	"tag":                  always(func(h *Host, l line) { h.tag = l.words[0] }),
	"hostkeyalias":         always(func(h *Host, l line) { h.KeyAlias = strings.ToLower(l.words[0]) }),
	"identityagent":        always(func(h *Host, l line) { h.AgentSocket = l.words[0] }),
	"identityfile":         always(func(h *Host, l line) { h.IdentityFiles = append(h.IdentityFiles, l.words[0]) }),
	"certificatefile":      always(func(h *Host, l line) { h.CertificateFiles = append(h.CertificateFiles, l.words[0]) }),
	"userknownhostsfile":   always(func(h *Host, l line) { h.UserKnownHosts = l.words }),
	"globalknownhostsfile": always(func(h *Host, l line) { h.GlobalKnownHosts = l.words }),
	"proxycommand": always(func(h *Host, l line) {
		if !strings.EqualFold(l.words[0], "none") {
			h.ProxyCommand = l.text
		}
	}),
	"knownhostscommand": always(func(h *Host, l line) {
		if words := unlessNone(l.words); words != nil {
			h.KnownHostsCommand = &KnownHostsCommand{Words: words}
		}
	}),
	"proxyjump": always(func(h *Host, l line) {
		if !strings.EqualFold(l.words[0], "none") {
			h.ProxyJump = strings.Split(l.words[0], ",")
		}
	}),
	"port": func(h *Host, l line) error {
		port, err := strconv.ParseUint(l.words[0], 10, 16)
		if h.Port = int(port); err != nil || port == 0 {
			return errors.New("the port is not a number from 1 to 65535")
		}
		return nil
	},
	"connecttimeout": func(h *Host, l line) (err error) {
		text := strings.ToLower(l.words[0])
		if text == "none" {
			return nil
		}
		if strings.TrimRight(text, "0123456789") != text {
			text += "s"
		}
		if h.ConnectTimeout, err = time.ParseDuration(text); err != nil || h.ConnectTimeout < 0 {
			return errors.New("the timeout is not a number of seconds")
		}
		return nil
	},
	"identitiesonly": func(h *Host, l line) (err error) {
		h.IdentitiesOnly, err = choose(l, isYes)
		return err
	},
	"stricthostkeychecking": func(h *Host, l line) (err error) {
		h.Policy, err = choose(l, map[string]schemas.HostKeyPolicy{
			"yes": schemas.Strict, "true": schemas.Strict, "ask": schemas.Strict, // nobody is there to ask
			"accept-new": schemas.AcceptNew, "no": schemas.Off, "false": schemas.Off, "off": schemas.Off,
		})
		return err
	},
}

func choose[T any](l line, choices map[string]T) (T, error) {
	choice, ok := choices[strings.ToLower(l.words[0])]
	if !ok {
		return choice, fmt.Errorf("%q is not a value of %s", l.words[0], l.keyword)
	}
	return choice, nil
}

// always makes the setter of a keyword for which any value will do.
func always(set func(*Host, line)) setter {
	return func(h *Host, l line) error {
		set(h, l)
		return nil
	}
}
