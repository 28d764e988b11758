package main

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"terraform.local/tfsystem/deploy/lab/cluster"
	"terraform.local/tfsystem/schemas"
)

var web = &host{names: [2]string{"web"}}

// An edit replaces the first occurrence of a text in made-up evidence.
type edit struct{ old, replacement string }

// expectBreaches expects sound evidence to pass, and each edit of it to break just that promise.
func expectBreaches(t *testing.T, p promise, sound string, judge func(*verdict, string), edits map[string]edit) {
	t.Helper()
	var clean verdict
	if judge(&clean, sound); len(clean.breaches) > 0 || clean.checks[p] == 0 {
		t.Errorf("sound evidence gave %q in %d checks", clean.breaches, clean.checks[p])
	}
	for name, e := range edits {
		var v verdict
		judge(&v, strings.Replace(sound, e.old, e.replacement, 1))
		if !slices.Equal(slices.Collect(maps.Keys(v.breaches)), []promise{p}) {
			t.Errorf("%s: got %q, want a breach of %q", name, v.breaches, p)
		}
	}
}

func TestPackageJudges(t *testing.T) {
	expectBreaches(t, wholePackages, "start a 1\nend a 1\nstart b 1\nend b 1\nstart a 3\nend a 3\n", func(v *verdict, log string) {
		v.judgeInstalls(web, log, map[string][]string{"a": {"1", "2", "3"}, "b": {"1", "2", "3", "1"}})
	}, map[string]edit{
		"overlap":     {"end a 1\nstart b 1\n", "start b 1\nend a 1\n"},
		"second run":  {"end b 1\n", "end b 1\nstart b 1\nend b 1\n"},
		"out of turn": {"end a 3\n", "end a 3\nstart a 2\nend a 2\n"},
		"cut short":   {"end a 3\n", ""},
	})
	expectBreaches(t, wholePackages, "Package: a\nStatus: install ok installed\nVersion: 2\n\nPackage: b\nVersion: 2\n|2", func(v *verdict, evidence string) {
		status, file, _ := strings.Cut(evidence, "|")
		v.judgeInstalled(web, "a", "2", status, file)
	}, map[string]edit{
		"half configured": {"ok installed", "ok half-configured"},
		"other version":   {"Version: 2", "Version: 1"},
		"old file":        {"|2", "|1"},
	})
}

func TestAccountJudges(t *testing.T) {
	first := accounts{"root:x:0:0:\n", "root:*:\n", "root:x:0:\ncrew:x:9:\n", "root:*::\ncrew:!::\n"}
	const sound = "root:x:0:0:\nann:x:7:8:\n|root:*:\nann:*:\n|root:x:0:\ncrew:x:9:ann\nann:x:8:\n|root:*::\ncrew:!::ann\nann:!::\n"
	parse := func(evidence string) accounts {
		files := strings.Split(evidence, "|")
		return accounts{files[0], files[1], files[2], files[3]}
	}
	edits := map[string]edit{
		"lost user":       {"ann:x:7:8:\n", ""},
		"lost shadow":     {"ann:*:\n", ""},
		"lost group":      {"ann:x:8:\n", ""},
		"lost membership": {"crew:x:9:ann", "crew:x:9:"},
	}
	expectBreaches(t, soundAccounts, sound, func(v *verdict, files string) { v.judgeAccount(web, "ann", parse(files)) }, edits)
	maps.Copy(edits, map[string]edit{
		"doubled":       {"ann:*:\n", "ann:*:\nann:*:\n"},
		"left over":     {"ann:x:8:\n", "ann:x:8:\nbob:x:6:\n"},
		"shared id":     {"ann:x:7:", "ann:x:0:"},
		"other entry":   {"root:*:\n", "root::\n"},
		"stale gshadow": {"crew:!::ann", "crew:!::ann,bob"},
	})
	expectBreaches(t, soundAccounts, sound, func(v *verdict, files string) { v.judgeAccounts(web, first, parse(files), []string{"ann"}) }, edits)
}

func TestServiceJudges(t *testing.T) {
	expectBreaches(t, dueRestarts, "1 10\n2 20\n", func(v *verdict, log string) {
		v.judgeRunning(web, "app", 2, log, func(pid int) bool { return pid <= 20 })
		v.judgeStarts(web, "app", log)
	}, map[string]edit{"not restarted": {"2 20\n", ""}, "twice": {"2 20\n", "2 19\n2 20\n"}, "dead": {"2 20", "2 21"}})
}

func TestTreeJudges(t *testing.T) {
	const lock = ".stage" + schemas.LockSuffix + "/file"
	for name, c := range map[string]struct {
		damage       func(fstest.MapFS)
		calm, broken bool
	}{
		"exact":             {func(fstest.MapFS) {}, true, false},
		"missing":           {func(tree fstest.MapFS) { delete(tree, "sub/leaf-2") }, false, true},
		"older":             {func(tree fstest.MapFS) { tree["leaf-0"].Data = []byte(contentOf("leaf-0", 1)) }, false, true},
		"other mode":        {func(tree fstest.MapFS) { tree["leaf-0"].Mode = 0o644 }, false, true},
		"not deleted":       {func(tree fstest.MapFS) { tree[".round1"] = &fstest.MapFile{} }, false, true},
		"a lock, meanwhile": {func(tree fstest.MapFS) { tree[lock] = &fstest.MapFile{} }, false, false},
		"a lock at the end": {func(tree fstest.MapFS) { tree[lock] = &fstest.MapFile{} }, true, true},
	} {
		tree := fstest.MapFS{}
		for file, content := range treeOf(2) {
			tree[file] = &fstest.MapFile{Data: []byte(content), Mode: fileMode}
		}
		c.damage(tree)
		var v verdict
		if v.judgeTree(web, "app", 2, tree, c.calm); len(v.breaches[exactTrees]) > 0 != c.broken {
			t.Errorf("%s: got %q", name, v.breaches)
		}
	}
	expectBreaches(t, exactTrees, "app/file", func(v *verdict, file string) { v.judgeLeftovers(web, fstest.MapFS{file: {}}) },
		map[string]edit{"a lock beside": {"app/file", lock}})
}

func TestRolloutJudges(t *testing.T) {
	const sound = "m 2 a before 1\nm 2 b before 1\nm 2 a activate 2\nm 2 a check 2\nm 2 a check 2\nm 2 a after 2\n" +
		"m 3 b before 2\nm 3 c before 1\nm 3 b activate 3\nm 3 c activate 3\nm 3 b check 3\nm 3 c check 3\nm 3 b after 3\nm 3 c after 3\n"
	judge := func(v *verdict, log string) { v.judgeRollouts(log, []turn{{"m", 2, "a"}}) }
	expectBreaches(t, withinBatch, sound, judge, map[string]edit{
		"a third host": {"m 2 a after 2\nm 3 b before 2\nm 3 c before 1\n", "m 3 b before 2\nm 3 c before 1\nm 2 a after 2\n"},
		"left drained": {"m 3 c after 3\n", ""},
	})
	expectBreaches(t, orderlyRollouts, sound, judge, map[string]edit{
		"twice":                 {"m 2 a activate 2\n", "m 2 a activate 2\nm 2 a activate 2\n"},
		"unchecked":             {"m 3 b check 3\n", ""},
		"changed in service":    {"a before 1", "a before 2"},
		"activated too early":   {"a activate 2", "a activate 1"},
		"acknowledged, not run": {sound, ""},
	})
	expectBreaches(t, orderlyRollouts, string(schemas.Finished), func(v *verdict, eventType string) {
		v.judgeEvents([]schemas.Event{{Type: schemas.EventType(eventType), Kind: schemas.NoteKind, Outcome: &schemas.Outcome{}}})
	}, map[string]edit{"a claimed note": {string(schemas.Finished), string(schemas.Claimed)}})
}

func TestNodeJudges(t *testing.T) {
	expectBreaches(t, wholeCopies, "a a a", func(v *verdict, digests string) {
		var copies []cluster.Copy
		for digest := range strings.FieldsSeq(digests) {
			copies = append(copies, cluster.Copy{Digest: digest})
		}
		v.judgeCopies(map[string][]cluster.Copy{"events": copies})
	}, map[string]edit{"the last differs": {"a a a", "a a b"}})
	for _, seen := range []fullSpell{{stayedUp: true}, {saidReady: true}, {stalled: true}, {}} {
		var v verdict
		if v.judgeFullDisk("node", seen); len(v.breaches[fullDiskSurvived]) > 0 != (seen != fullSpell{}) {
			t.Errorf("%+v: got %q", seen, v.breaches)
		}
	}
}
