package settings_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// read takes a provider block as JSON, and the dotted paths in it that are to be unknown.
func read(t *testing.T, block string, unknown ...string) (*settings.Settings, error) {
	t.Helper()
	config, err := tftypes.ValueFromJSONWithOpts([]byte(block), settings.Schema().Type().TerraformType(t.Context()), tftypes.ValueFromJSONOpts{})
	if err != nil {
		t.Fatal(err)
	}
	if len(unknown) == 0 {
		return settings.Read(config)
	}
	config, err = tftypes.Transform(config, func(path *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		var steps []string
		for _, step := range path.Steps() {
			steps = append(steps, fmt.Sprint(step))
		}
		if slices.Contains(unknown, strings.Join(steps, ".")) {
			return tftypes.NewValue(value.Type(), tftypes.UnknownValue), nil
		}
		return value, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return settings.Read(config)
}

func mustRead(t *testing.T, block string, unknown ...string) *settings.Settings {
	t.Helper()
	s, err := read(t, block, unknown...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestMembers(t *testing.T) {
	s := mustRead(t, `{
		"inventory": {"old": {"gone": true}},
		"groups": {
			"web": ["w2", "w1", "old"], "db": ["d1", "w1"], "all": ["@web", "@db", "@web"], "none": [],
			"self": ["@self"], "a": ["@b"], "b": ["w1", "@a"], "later": ["w3", "w4"], "outer": ["@later"]
		}}`, "groups.later.1")
	for hosts, want := range map[string]string{
		"@all":              "w2 w1 d1",
		"d1 @all d1 @db x":  "d1 w2 w1 x",
		"@none root@old:22": "",
	} {
		if got, err := s.Members(strings.Fields(hosts)); !slices.Equal(got, strings.Fields(want)) || err != nil {
			t.Errorf("%s: got %q, %v; want %s", hosts, got, err, want)
		}
	}
	for group, want := range map[string]string{
		"@self":  "@self contains itself",
		"@a":     "@a contains itself, through @a, @b",
		"@wbe":   `there is no group "wbe"`,
		"@outer": settings.ErrUnknown.Error(),
	} {
		if _, err := s.Members([]string{"w1", group}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", group, err, want)
		}
	}
}

func TestMembersLimitCountsEachHostOnce(t *testing.T) {
	s, hosts := mustRead(t, `{"groups": {"again": ["h0"], "more": ["extra"]}}`), make([]string, schemas.MaxHosts)
	for i := range hosts {
		hosts[i] = fmt.Sprint("h", i)
	}
	if got, err := s.Members(append(hosts, "@again")); len(got) != schemas.MaxHosts || err != nil {
		t.Errorf("at the limit: got %d hosts, %v", len(got), err)
	}
	if _, err := s.Members(append(hosts, "@more")); err == nil || !strings.Contains(err.Error(), "100,000") {
		t.Errorf("past the limit: got %v", err)
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	for block, want := range map[string]string{
		`{"groups": {"web": ["w 1"]}}`: "groups: web: ",
		`{"groups": {"web": [null]}}`:  "groups: web: ",
		`{"inventory": {"w1:x": {}}}`:  `inventory: "w1:x"`,
	} {
		if _, err := read(t, block); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", block, err, want)
		}
	}
}

func TestInventoryOverrides(t *testing.T) {
	s := mustRead(t, `{
		"sudo": true, "sudo_password": "usual",
		"ssh": {"user": "deploy", "private_key": "key", "certificate": "cert", "jump": ["bastion"]},
		"inventory": {
			"placed":      {"address": "192.0.2.1", "pool": "dc2", "instance_id": "i-1"},
			"root@placed": {"sudo": false},
			"direct":      {"ssh": {"port": 2222, "jump": [], "agent": false}, "sudo_password": ""},
			"rekeyed":     {"ssh": {"private_key_file": "/key"}}
		}}`)
	login, jump := schemas.Login{User: "deploy", PrivateKey: "key", Certificate: "cert"}, []string{"bastion"}
	usual := schemas.Access{SudoPassword: "usual", SSH: schemas.SSH{Login: login, Jump: jump}}
	login.Port, login.Agent = 2222, new(false)
	for target, access := range map[schemas.Target]schemas.Access{
		{Host: "unlisted", Sudo: true}: usual,
		{Host: "root@placed"}:          usual,
		{Host: "app@placed:22", Sudo: true, Address: "192.0.2.1", Pool: "dc2", InstanceID: "i-1"}: usual,

		{Host: "direct", Sudo: true}: {SSH: schemas.SSH{Login: login, Jump: []string{}}},
		{Host: "rekeyed", Sudo: true}: {
			SudoPassword: "usual", SSH: schemas.SSH{Login: schemas.Login{User: "deploy", PrivateKeyFile: "/key"}, Jump: jump},
		},
	} {
		if got := s.Host(target.Host); got.Target != target || !reflect.DeepEqual(*got.Access, access) {
			t.Errorf("got %+v with %+v,\nwant %+v with %+v", got.Target, *got.Access, target, access)
		}
	}
	if s.Host("placed").Access != s.Host("unlisted").Access {
		t.Error("hosts that log in alike do not share an Access, so it would be sealed for each")
	}
}

func TestUnknownValues(t *testing.T) {
	const (
		block                 = `{"ssh": {"jump": ["j"]}, "groups": {"g": ["a"]}, "inventory": {"a": {"ssh": {}}, "b": {}}}`
		known, login, machine = settings.Known, settings.LoginUnknown, settings.MachineUnknown
	)
	for unknown, want := range map[string]struct {
		a, others      settings.Certainty
		group, primary bool
	}{
		"":                                    {a: machine, others: machine, group: true, primary: true},
		"host":                                {primary: true},
		"groups":                              {group: true},
		"groups.g":                            {group: true},
		"groups.g.0":                          {group: true},
		"sudo":                                {a: login, others: login},
		"ssh.jump.0":                          {a: login, others: login},
		"inventory":                           {a: machine, others: machine},
		"inventory.a":                         {a: machine, others: known},
		"inventory.a.address":                 {a: machine},
		"inventory.a.instance_id":             {a: machine},
		"inventory.a.gone":                    {a: machine},
		"inventory.a.ssh.password":            {a: login},
		"inventory.a.address,inventory.a.ssh": {a: machine},
		"inventory.a.address,ssh":             {a: machine, others: login},
	} {
		s := mustRead(t, block, strings.Split(unknown, ",")...)
		for host, certainty := range map[string]settings.Certainty{"root@a": want.a, "b": want.others, "unlisted": want.others} {
			if got := s.Host(host).Certainty; got != certainty {
				t.Errorf("with %q unknown, %s has certainty %d, want %d", unknown, host, got, certainty)
			}
		}
		if _, err := s.Members([]string{"@g"}); errors.Is(err, settings.ErrUnknown) != want.group || s.DefaultHost.IsUnknown() != want.primary {
			t.Errorf("with %q unknown, the group gives %v and the default host is %s", unknown, err, s.DefaultHost)
		}
	}
}
