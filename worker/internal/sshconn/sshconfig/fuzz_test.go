package sshconfig

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func FuzzConfig(f *testing.F) {
	f.Add("Host w* !x\n HostName=%h.lan\n Port 2\n User \"a b\" # c\n ProxyJump a,ssh://b\nMatch final host *.lan\n IdentityFile ~/%C\n ConnectTimeout 1m\n")
	f.Add("IdentityAgent ${HOME}/a\nUserKnownHostsFile none\nStrictHostKeyChecking ask\nProxyCommand nc %h %p\nMatch tagged a !user=b\nTag a")
	f.Setenv("SHELL", "/no/shell") // Match exec can then run nothing.
	h := newHome(f, "")
	f.Fuzz(func(t *testing.T, content string) {
		lines := Lines([]byte(content))
		if slices.ContainsFunc(lines, func(text string) bool { return parseLine(text).keyword == "include" }) {
			return // It would read this machine's files.
		}
		resolve := func(content string) (Host, error) {
			h.write(t, ".ssh/config", content)
			config, err := h.load("")
			if err != nil {
				return Host{}, err
			}
			return config.Resolve(t.Context(), Query{Alias: "web"})
		}
		host, err := resolve(content)
		if err != nil {
			return
		}
		if host.Name == "" || host.User == "" || host.Port < 1 || host.Port > 65535 || host.ConnectTimeout < 0 {
			t.Fatalf("%q gives %+v", content, host)
		}
		if saved, err := resolve("\ufeff" + strings.ReplaceAll(strings.Join(lines, ""), "\n", " \r\n\r\n")); err != nil || !reflect.DeepEqual(saved, host) {
			t.Fatalf("%q gives %+v, but as Windows saves it %+v, %v", content, host, saved, err)
		}
	})
}
