package sshconn

import "testing"

func TestAllowed(t *testing.T) {
	allowed, err := ParseAllowed([]string{"*.Example.com", "web?", "10.0.*", "192.0.2.0/24", "2001:db8::/32", "198.51.100.7"})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		"db.example.com": true, "db.example.com.": true, "web1": true, "10.0.3.4": true, "192.0.2.9": true,
		"::ffff:192.0.2.9": true, "2001:db8::1%eth0": true, "198.51.100.7": true,
		"example.com": false, "db.example.com.test": false, "web12": false, "10.0.example.test": false,
		"192.0.3.9": false, "198.51.100.70": false, "2001:db9::1%a.example.com": false,
	} {
		if allowed.Has(name) != want || (Allowed{}).Has(name) {
			t.Errorf("%s: want %v", name, want)
		}
	}
	for _, pattern := range []string{"", "web:22", "root@web", "10.0.0.0/33", "!web", "a,b"} {
		if _, err := ParseAllowed([]string{pattern}); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}
