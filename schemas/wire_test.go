package schemas_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"
	"time"

	"terraform.local/tfsystem/schemas"
)

// wireTypes has every message, spec and state, with the fields that no reader of the log may see.
var wireTypes = map[string]struct {
	zero any
	// Write-only and reply fields leave no trace; digested ones leave a keyed digest.
	digested, writeOnly, reply []string
}{
	"job":                   {zero: schemas.Job{}},
	"event":                 {zero: schemas.Event{}},
	"reply":                 {zero: schemas.Reply{}},
	"access":                {zero: schemas.Access{}},
	"ping":                  {zero: schemas.Ping{}},
	"file":                  {zero: schemas.File{}, digested: []string{"content", "content_base64", "sha256", "validate"}, writeOnly: []string{"content_wo"}},
	"file.state":            {zero: schemas.FileState{}, digested: []string{"sha256"}, reply: []string{"content"}},
	"dir":                   {zero: schemas.Dir{}, digested: []string{"sha256", "manifest", "pack"}},
	"dir.state":             {zero: schemas.DirState{}, digested: []string{"sha256"}, reply: []string{"entries", "lacks"}},
	"archive":               {zero: schemas.Archive{}, digested: []string{"sha256", "manifest", "pack"}},
	"archive.state":         {zero: schemas.ArchiveState{}, digested: []string{"sha256"}, reply: []string{"lacks"}},
	"file_line":             {zero: schemas.Line{}, digested: []string{"line", "match", "after", "before", "sha256", "restore", "replaced", "validate"}},
	"file_line.state":       {zero: schemas.LineState{}, digested: []string{"other"}, reply: []string{"line"}},
	"file_part":             {zero: schemas.FilePart{}},
	"file_part.state":       {zero: schemas.FilePartState{}, reply: []string{"content"}},
	"cmd":                   {zero: schemas.Command{}, digested: []string{"command", "argv", "env", "stdin"}, writeOnly: []string{"env_wo"}},
	"query":                 {zero: schemas.Query{}, digested: []string{"command", "argv", "env", "stdin"}, writeOnly: []string{"env_wo"}},
	"cmd.state":             {zero: schemas.CommandState{}, reply: []string{"stdout", "stderr"}},
	"python_pkg":            {zero: schemas.PythonPackages{}, digested: []string{"index_url"}},
	"python_pkg.state":      {zero: schemas.PythonState{}, reply: []string{"environment"}},
	"user":                  {zero: schemas.User{}, writeOnly: []string{"password_hash_wo"}},
	"user.state":            {zero: schemas.UserState{}, reply: []string{"password_digest"}},
	"group":                 {zero: schemas.Group{}},
	"group.state":           {zero: schemas.GroupState{}},
	"pkg":                   {zero: schemas.Pkg{}},
	"pkg.state":             {zero: schemas.PkgState{}, reply: []string{"available"}},
	"pkg_search":            {zero: schemas.PkgSearch{}},
	"pkg_search.state":      {zero: schemas.PkgSearchState{}, reply: []string{"available"}},
	"cron":                  {zero: schemas.Cron{}, digested: []string{"command", "env"}},
	"cron.state":            {zero: schemas.CronState{}, digested: []string{"line"}},
	"info":                  {zero: schemas.Info{}},
	"info.state":            {zero: schemas.InfoState{}, reply: []string{"interfaces", "disks", "mounts", "users", "groups"}},
	"resource":              {zero: schemas.Resource{}},
	"record":                {zero: schemas.Record{}, digested: []string{"spare", "purges"}},
	"record.state":          {zero: schemas.RecordState{}, reply: []string{"entries"}},
	"backup":                {zero: schemas.Backup{}},
	"backup.state":          {zero: schemas.BackupState{}},
	"service":               {zero: schemas.Service{}},
	"service.state":         {zero: schemas.ServiceState{}},
	"file_block":            {zero: schemas.Block{}, digested: []string{"content", "after", "before", "validate"}},
	"file_block.state":      {zero: schemas.BlockState{}, digested: []string{"sha256"}, reply: []string{"content"}},
	"file_list":             {zero: schemas.FileList{}},
	"pkg_list":              {zero: schemas.PkgList{}},
	"service_list":          {zero: schemas.ServiceList{}},
	"listing":               {zero: schemas.Listing{}, reply: []string{"names", "unread"}},
	"sysctl":                {zero: schemas.Sysctl{}, digested: []string{"value", "restore"}},
	"sysctl.state":          {zero: schemas.SysctlState{}, digested: []string{"live", "boot"}},
	"hostname":              {zero: schemas.Hostname{}},
	"hostname.state":        {zero: schemas.HostnameState{}},
	"reboot":                {zero: schemas.Reboot{}},
	"reboot.state":          {zero: schemas.RebootState{}},
	"pkg_repo":              {zero: schemas.PkgRepo{}, digested: []string{"url", "key", "options"}},
	"pkg_repo.state":        {zero: schemas.PkgRepoState{}, digested: []string{"url", "key", "options"}},
	"link":                  {zero: schemas.Link{}},
	"link.state":            {zero: schemas.LinkState{}},
	"download":              {zero: schemas.Download{}, digested: []string{"url", "sha256"}},
	"authorized_keys":       {zero: schemas.AuthorizedKeys{}, digested: []string{"keys", "dropped", "relabeled", "former", "restore"}},
	"authorized_keys.state": {zero: schemas.AuthorizedKeysState{}, digested: []string{"lines", "stray"}},
}

// filled points to a value of zero's type with every field set, so that a new field shows too.
func filled(zero any) any {
	pointer := reflect.New(reflect.TypeOf(zero))
	fill(pointer.Elem(), "")
	return pointer.Interface()
}

func fill(value reflect.Value, name string) {
	switch target := value.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
		return
	case *json.RawMessage:
		*target = []byte("{}")
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(inner, field.Name)
			}
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), name)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), name)
	case reflect.Map:
		element := reflect.New(value.Type().Elem()).Elem()
		fill(element, name)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf("KEY"), element)
	case reflect.String:
		value.SetString(name)
	case reflect.Bool:
		value.SetBool(true)
	default:
		value.Set(reflect.ValueOf(7).Convert(value.Type()))
	}
}

// Stored events and workers of other releases depend on these files. -update is for added fields only.
func TestWireFormat(t *testing.T) {
	for name, wire := range wireTypes {
		t.Run(name, func(t *testing.T) {
			value, path := filled(wire.zero), filepath.Join("testdata", "wire", name+".json")
			encoded, err := json.MarshalIndent(value, "", "  ")
			if err == nil && *update {
				err = os.WriteFile(path, append(encoded, '\n'), 0o644)
			}
			if err != nil {
				t.Fatal(err)
			}
			golden, err := os.ReadFile(path)
			if err != nil || !bytes.Equal(bytes.TrimSpace(golden), encoded) {
				t.Fatalf("%s differs (%v) from:\n%s", path, err, encoded)
			}
			decoded := reflect.New(reflect.TypeOf(wire.zero)).Interface()
			if err := json.Unmarshal(golden, decoded); err != nil || !reflect.DeepEqual(decoded, value) {
				t.Errorf("read back as %+v, %v", decoded, err)
			}
		})
	}
}

func TestEveryKindHasAWireType(t *testing.T) {
	declaration := regexp.MustCompile(`\) Kind\(\) string \{\s*return "(\w+)"`)
	sources, _ := filepath.Glob("*.go")
	declared := 0
	for _, path := range sources {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllStringSubmatch(string(source), -1) {
			declared++
			if spec, ok := wireTypes[match[1]].zero.(schemas.Spec); !ok || spec.Kind() != match[1] {
				t.Errorf("add the kind %s and its state to wireTypes, then run with -update", match[1])
			}
		}
	}
	if declared == 0 {
		t.Error("found no kind in the source")
	}
}

// To a worker, empty is not unset: it empties a file, or puts back a blank line.
func TestEmptyContentStaysSet(t *testing.T) {
	for _, value := range []any{
		&schemas.File{Content: new("")},
		&schemas.File{ContentBase64: []byte{}},
		&schemas.File{Ownership: schemas.Ownership{Mode: new(schemas.Mode(0)), UID: new(int64(0))}},
		&schemas.Line{Restore: []byte{}},
		&schemas.LineState{Other: []byte{}},
	} {
		encoded, _ := json.Marshal(value)
		decoded := reflect.New(reflect.TypeOf(value).Elem()).Interface()
		if err := json.Unmarshal(encoded, decoded); err != nil || !reflect.DeepEqual(decoded, value) {
			t.Errorf("%+v travelled as %s: %v", value, encoded, err)
		}
	}
}

// A kind without effects would be missing from every state and replay.
func TestEveryKindThatChangesAHostHasEffects(t *testing.T) {
	for name, wire := range wireTypes {
		_, converges := reflect.TypeOf(wire.zero).MethodByName("Drift")
		if _, settles := wire.zero.(schemas.Settling); converges && !settles {
			t.Errorf("the spec of %s must implement Settling", name)
		}
	}
}
