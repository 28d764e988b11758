package remote_test

import (
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
)

func (s *site) appended(name string, data []byte, from int) string {
	s.Helper()
	tail, err := s.job().Append(s.ctx(), s.path(name), data, int64(from))
	s.ok(err)
	return string(tail)
}

func appends(s *site) {
	same(s, s.appended("new/log", nil, 0), "")
	s.lists("")
	const odd = "-n '$(x)' %s \\0 \x00\xff\n"
	same(s, s.appended("new/log", []byte(odd), 0), odd)
	same(s, s.appended("new/log", []byte(large), 3), odd[3:]+large)
	same(s, s.appended("new/log", nil, len(odd)), large)
	same(s, s.sh("stat -c %s new new/log", "%a"), "700\n600")

	var writers errgroup.Group
	for n := range 8 {
		writers.Go(func() error {
			_, err := s.job().Append(s.ctx(), s.path("new/shared"), fmt.Appendln(nil, strings.Repeat(fmt.Sprint(n), 9000)), 0)
			return err
		})
	}
	s.ok(writers.Wait())
	same(s, s.sh("tr -s 0-9 <new/shared | sort | xargs"), "0 1 2 3 4 5 6 7")
}

func resolves(s *site) {
	s.sh("mkdir real; touch real/file; ln -s real link; ln -s file real/alias")
	for name, want := range map[string]string{"link/alias": "real/file", "link/missing/deep": "real/missing/deep", "real": "real"} {
		got, err := s.job().Resolve(s.ctx(), s.path(name))
		s.ok(err)
		same(s, got, s.path(want))
	}
}
