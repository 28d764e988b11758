package remote

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatRestoreconWouldRelabel(t *testing.T) {
	const report = "Would relabel /srv/a from b from u:r:var_t:s0 to u:r:etc_t:s0\nWould relabel /srv/line\nbreak from u:r:a:s0 to u:r:b:s0\n" +
		"/srv/c not reset as customized by admin to u:r:c:s0\nrestorecon reset /old context u:r:a:s0->u:r:b:s0\n"
	if got, want := parseMislabeled(report), []string{"/srv/a from b", "/srv/line\nbreak", "/old"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhichFileSystemsKeepLabels(t *testing.T) {
	const mounts = "/dev/vda / ext4 rw,seclabel 0 0\nnas:/ /srv/my\\040share nfs rw 0 0\ntmpfs /mnt tmpfs rw,seclabel 0 0\n/dev/sdb /mnt vfat rw 0 0\n"
	for path, want := range map[string]bool{"/etc/a": true, "/srv/my share": false, "/srv/my share/a": false, "/srv/my shares": true, "/mnt/a": false} {
		if got := keepsLabels(mounts, path); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}

func FuzzLabelReports(f *testing.F) {
	f.Add("Would relabel /a from b to c\n", "d / ext4 seclabel 0 0\n")
	f.Fuzz(func(t *testing.T, report, mounts string) {
		for _, path := range parseMislabeled(report) {
			if !strings.HasPrefix(path, "/") || keepsLabels(mounts, path) && !strings.Contains(mounts, "seclabel") {
				t.Fatalf("got %q", path)
			}
		}
	})
}
