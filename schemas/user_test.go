package schemas_test

import (
	"errors"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
)

func TestUserValidation(t *testing.T) {
	app := schemas.Account{Name: "app"}
	for _, c := range []struct {
		field string
		spec  schemas.User
	}{
		{"name", schemas.User{}},
		{"name", schemas.User{UID: new(int64(1))}},
		{"name", schemas.User{Account: schemas.Account{Name: "root", Ensure: schemas.Absent}}},
		{"uid", schemas.User{Account: app, UID: new(int64(4294967295))}},
		{"groups", schemas.User{Account: app, Groups: []string{"a,b"}}},
		{"home", schemas.User{Account: app, Home: "/a:b"}},
		{"shell", schemas.User{Account: app, Shell: "sh"}},
		{"comment", schemas.User{Account: app, Comment: new("two\nlines")}},
		{"password_hash_wo", schemas.User{Account: app, PasswordHash: "in-clear"}},
		{"password_hash_wo", schemas.User{Account: app, PasswordHash: "$6$salt$in-clear\r\n"}},
		{"password_hash_wo", schemas.User{Account: app, PasswordHash: "$6$salt$in-clear:0"}},
		{"", schemas.User{Account: app, PasswordHash: "$y$j9T$F5Jx5fExrKuPp53xLKQ..1$X3DX6M94c7o.9agCG9G317fhZg9SqC.5i5rd.RhAtQ7"}},
		{"", schemas.User{Account: app, PasswordHash: "$6$rounds=9000$my-salt$abc./DEF"}},
	} {
		err, blamed := c.spec.Validate(), ""
		if fault, ok := errors.AsType[*schemas.FieldError](err); ok {
			blamed = fault.Field
		}
		if blamed != c.field || err != nil && strings.Contains(err.Error(), "in-clear") {
			t.Errorf("%+v: got %v, want a fault in %q that quotes no password", c.spec, err, c.field)
		}
	}
}
