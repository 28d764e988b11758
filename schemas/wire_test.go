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
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/recheck"
)

// wireTypes has every message, spec and state, with the fields that no reader of the log may see.
var wireTypes = withCatalog(map[string]wireType{
	"job":                   {zero: schemas.Job{}},
	"event":                 {zero: schemas.Event{}},
	"reply":                 {zero: schemas.Reply{}},
	"access":                {zero: schemas.Access{}},
	"recheck":               {zero: recheck.Batch{}, digested: []string{"things"}},
	"recheck.state":         {zero: recheck.BatchState{}, reply: []string{"same"}},
	"ping":                  {zero: kinds.Ping{}},
	"file":                  {zero: kinds.File{}, digested: []string{"content", "content_base64", "sha256", "validate"}, writeOnly: []string{"content_wo"}},
	"file.state":            {zero: kinds.FileState{}, digested: []string{"sha256", "source_sha256", "sha512"}, reply: []string{"content"}},
	"dir":                   {zero: kinds.Dir{}, digested: []string{"sha256", "manifest", "pack"}},
	"dir.state":             {zero: kinds.DirState{}, digested: []string{"sha256"}, reply: []string{"entries", "lacks"}},
	"archive":               {zero: kinds.Archive{}, digested: []string{"sha256", "manifest", "pack"}},
	"archive.state":         {zero: kinds.ArchiveState{}, digested: []string{"sha256"}, reply: []string{"lacks"}},
	"file_line":             {zero: kinds.Line{}, digested: []string{"line", "match", "after", "before", "sha256", "restore", "replaced", "validate"}},
	"file_line.state":       {zero: kinds.LineState{}, digested: []string{"other"}, reply: []string{"line"}},
	"file_part":             {zero: kinds.FilePart{}},
	"file_part.state":       {zero: kinds.FilePartState{}, reply: []string{"content"}},
	"cmd":                   {zero: kinds.Command{}, digested: []string{"command", "argv", "env", "stdin", "check"}, writeOnly: []string{"env_wo"}},
	"query":                 {zero: kinds.Query{}, digested: []string{"command", "argv", "env", "stdin", "check"}, writeOnly: []string{"env_wo"}},
	"cmd.state":             {zero: kinds.CommandState{}, reply: []string{"stdout", "stderr"}},
	"python_pkg":            {zero: kinds.PythonPackages{}, digested: []string{"index_url"}},
	"python_pkg.state":      {zero: kinds.PythonState{}, reply: []string{"environment"}},
	"user":                  {zero: kinds.User{}, writeOnly: []string{"password_hash_wo"}},
	"user.state":            {zero: kinds.UserState{}, reply: []string{"password_digest"}},
	"group":                 {zero: kinds.Group{}},
	"group.state":           {zero: kinds.GroupState{}},
	"pkg":                   {zero: kinds.Pkg{}},
	"pkg.state":             {zero: kinds.PkgState{}, reply: []string{"available"}},
	"pkg_search":            {zero: kinds.PkgSearch{}},
	"pkg_search.state":      {zero: kinds.PkgSearchState{}, reply: []string{"available"}},
	"cron":                  {zero: kinds.Cron{}, digested: []string{"command", "env"}},
	"cron.state":            {zero: kinds.CronState{}, digested: []string{"line"}},
	"info":                  {zero: kinds.Info{}},
	"info.state":            {zero: kinds.InfoState{}, reply: []string{"interfaces", "disks", "mounts", "users", "groups"}},
	"resource":              {zero: schemas.Resource{}},
	"record":                {zero: schemas.Record{}, digested: []string{"spare", "purges", "receipt"}},
	"record.state":          {zero: schemas.RecordState{}, reply: []string{"entries", "readings"}},
	"backup":                {zero: kinds.Backup{}},
	"backup.state":          {zero: kinds.BackupState{}},
	"service":               {zero: kinds.Service{}},
	"service.state":         {zero: kinds.ServiceState{}},
	"file_block":            {zero: kinds.Block{}, digested: []string{"content", "after", "before", "validate"}},
	"file_block.state":      {zero: kinds.BlockState{}, digested: []string{"sha256"}, reply: []string{"content"}},
	"file_list":             {zero: kinds.FileList{}},
	"pkg_list":              {zero: kinds.PkgList{}},
	"service_list":          {zero: kinds.ServiceList{}},
	"listing":               {zero: kinds.Listing{}, reply: []string{"names", "unread"}},
	"sysctl":                {zero: kinds.Sysctl{}, digested: []string{"value", "restore"}},
	"sysctl.state":          {zero: kinds.SysctlState{}, digested: []string{"live", "boot"}},
	"hostname":              {zero: kinds.Hostname{}},
	"hostname.state":        {zero: kinds.HostnameState{}},
	"reboot":                {zero: kinds.Reboot{}, digested: []string{"only_if"}},
	"check":                 {zero: kinds.Check{}, digested: []string{"command", "env"}},
	"facts":                 {zero: kinds.Facts{}},
	"facts.state":           {zero: kinds.FactsState{}, reply: []string{"resolver", "user", "host_keys", "linux", "interface_names"}},
	"platform":              {zero: kinds.Platform{}},
	"platform.state":        {zero: kinds.PlatformState{}},
	"reboot.state":          {zero: kinds.RebootState{}},
	"pkg_repo":              {zero: kinds.PkgRepo{}, digested: []string{"url", "key", "options"}},
	"pkg_repo.state":        {zero: kinds.PkgRepoState{}, digested: []string{"url", "key", "options"}},
	"link":                  {zero: kinds.Link{}},
	"link.state":            {zero: kinds.LinkState{}},
	"download":              {zero: kinds.Download{}, digested: []string{"url", "sha256", "sha512", "proxy"}, writeOnly: []string{"headers_wo"}},
	"authorized_keys":       {zero: kinds.AuthorizedKeys{}, digested: []string{"keys", "dropped", "relabeled", "former", "restore"}},
	"authorized_keys.state": {zero: kinds.AuthorizedKeysState{}, digested: []string{"lines", "stray"}},
	"wait":                  {zero: kinds.Wait{}, digested: []string{"url", "match"}},
	"wait_probe":            {zero: kinds.WaitProbe{}, digested: []string{"url", "match"}},
	"git":                   {zero: kinds.Git{}, digested: []string{"url"}},
	"git.state":             {zero: kinds.GitState{}, reply: []string{"url"}},
	"debconf":               {zero: kinds.Debconf{}, digested: []string{"value", "restore"}, writeOnly: []string{"value_wo"}},
	"debconf.state":         {zero: kinds.DebconfState{}, digested: []string{"answer"}, reply: []string{"default", "password_digest"}},
	"file_replace":          {zero: kinds.Replace{}, digested: []string{"match", "replace", "after", "before", "validate", "undoes", "restore"}},
	"ini":                   {zero: kinds.Ini{}, digested: []string{"values", "validate", "undo"}},
	"ini.state":             {zero: kinds.IniState{}, reply: []string{"values"}},
	"mount":                 {zero: kinds.Mount{}, digested: []string{"options", "restore"}},
	"mount.state":           {zero: kinds.MountState{}, digested: []string{"options", "lines"}},
	"kernel_module":         {zero: kinds.KernelModule{}, digested: []string{"options"}},
	"kernel_module.state":   {zero: kinds.KernelModuleState{}, digested: []string{"parameters"}},
})

type wireType struct {
	zero any
	// Write-only and reply fields leave no trace; digested ones leave a keyed digest.
	digested, writeOnly, reply []string
}

// withCatalog adds the registered specs and states that are not listed, which must then have no secret field.
func withCatalog(listed map[string]wireType) map[string]wireType {
	known := map[reflect.Type]bool{}
	for _, wire := range listed {
		known[reflect.TypeOf(wire.zero)] = true
	}
	for name, kind := range catalog.All() {
		for name, of := range map[string]reflect.Type{name: kind.Spec, name + ".state": kind.State} {
			if !known[of] {
				listed[name] = wireType{zero: reflect.Zero(of).Interface()}
			}
		}
	}
	return listed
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
	ofKinds, _ := filepath.Glob("kinds/*.go")
	declared := 0
	for _, path := range append(sources, ofKinds...) {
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
		&kinds.File{Content: new(field.Content(""))},
		&kinds.File{ContentBase64: []byte{}},
		&kinds.File{Ownership: kinds.Ownership{Mode: "0000", UID: new(field.ID(0))}},
		&kinds.Line{Restore: []byte{}},
		&kinds.LineState{Other: []byte{}},
	} {
		encoded, _ := json.Marshal(value)
		decoded := reflect.New(reflect.TypeOf(value).Elem()).Interface()
		if err := json.Unmarshal(encoded, decoded); err != nil || !reflect.DeepEqual(decoded, value) {
			t.Errorf("%+v travelled as %s: %v", value, encoded, err)
		}
	}
}

// A kind that the catalog lacks would have no undo, and be missing from every state and replay.
func TestEveryKindThatChangesAHostIsRegistered(t *testing.T) {
	for name, wire := range wireTypes {
		if _, converges := reflect.TypeOf(wire.zero).MethodByName("Drift"); converges && catalog.Lookup(name) == nil {
			t.Errorf("the spec of %s must be given to catalog.Register", name)
		}
	}
}
