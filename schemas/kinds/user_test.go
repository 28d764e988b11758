package kinds_test

import (
	"errors"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestUserValidation(t *testing.T) {
	app := kinds.Account{Name: "app"}
	for _, c := range []struct {
		field string
		spec  kinds.User
	}{
		{"name", kinds.User{}},
		{"name", kinds.User{UID: new(field.ID(1))}},
		{"name", kinds.User{Account: kinds.Account{Name: "root", Ensure: schemas.Absent}}},
		{"uid", kinds.User{Account: app, UID: new(field.ID(4294967295))}},
		{"groups", kinds.User{Account: app, Groups: []string{"a,b"}}},
		{"home", kinds.User{Account: app, Home: "/a:b"}},
		{"shell", kinds.User{Account: app, Shell: "sh"}},
		{"comment", kinds.User{Account: app, Comment: new(kinds.PasswdField("two\nlines"))}},
		{"password_hash_wo", kinds.User{Account: app, PasswordHash: "in-clear"}},
		{"password_hash_wo", kinds.User{Account: app, PasswordHash: "$6$salt$in-clear\r\n"}},
		{"password_hash_wo", kinds.User{Account: app, PasswordHash: "$6$salt$in-clear:0"}},
		{"", kinds.User{Account: app, PasswordHash: "$y$j9T$F5Jx5fExrKuPp53xLKQ..1$X3DX6M94c7o.9agCG9G317fhZg9SqC.5i5rd.RhAtQ7"}},
		{"", kinds.User{Account: app, PasswordHash: "$6$rounds=9000$my-salt$abc./DEF"}},
	} {
		err, blamed := field.Validate(c.spec), ""
		if fault, ok := errors.AsType[*schemas.FieldError](err); ok {
			blamed = fault.Field
		}
		if blamed != c.field || err != nil && strings.Contains(err.Error(), "in-clear") {
			t.Errorf("%+v: got %v, want a fault in %q that quotes no password", c.spec, err, c.field)
		}
	}
}
