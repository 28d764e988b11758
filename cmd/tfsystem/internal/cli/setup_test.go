package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas/kinds"
)

// startStockServer runs a nats-server that knows only what its configuration file says, and returns its URL.
func startStockServer(t *testing.T, dir, accounts string) string {
	config := fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream { store_dir: %q, sync_interval: always }\n%s", dir, accounts)
	must(t, os.WriteFile(filepath.Join(dir, "nats.conf"), []byte(config), 0o600))
	options, err := server.ProcessConfigFile(filepath.Join(dir, "nats.conf"))
	must(t, err)
	options.NoSigs = true
	stock, err := server.NewServer(options)
	must(t, err)
	stock.Start()
	t.Cleanup(func() {
		stock.Shutdown()
		stock.WaitForShutdown()
	})
	if !stock.ReadyForConnections(time.Minute) {
		t.Fatal("nats-server did not start")
	}
	return stock.ClientURL()
}

func TestStockServerWithPrintedUsers(t *testing.T) {
	t.Parallel()
	host, dir := labtest.Host(t, lab.Options{}), t.TempDir()
	expectOutput(t, "^Made ", "keys", "init", "--dir", dir, "--no-ca")
	users := expectOutput(t, "nkey: ", "keys", "users", "--dir", dir)
	must(t, os.WriteFile(filepath.Join(dir, "tfsystem-users.conf"), []byte(users), 0o600))
	url := startStockServer(t, dir, "accounts {\ninclude tfsystem-users.conf\n}\n")

	worker := scenario.LaunchDaemon(t, program(t, "worker", "--server", url, "--keys", dir+"/keys/worker"))
	worker.AwaitPage("/readyz", "run tfsystem setup")
	expectRefusal(t, "a login that may create streams", "setup", "--server", url, "--keys", dir+"/keys/provider")
	expectRefusal(t, "replicas", "setup", "--server", url, "--keys", dir+"/keys/broker", "--replicas", "3")
	for _, maxJobs := range []string{"10", "20"} {
		expectOutput(t, "SYSTEM_JOBS", "setup", "--server", url, "--keys", dir+"/keys/broker", "--max-jobs", maxJobs)
	}
	worker.AwaitPage("/readyz", "ready\n")
	// Content of this size goes through both object stores.
	client := connect(t, broker.Remote{URL: url, Keys: keys.Folder(dir + "/keys/provider")})
	converge(t, client, sealedLogin(t, host, ""), kinds.File{Path: "/tmp/a", ContentBase64: make([]byte, 1<<20)})

	// The folder keeps its login while the server does not know the new one.
	before, err := os.ReadFile(dir + "/keys/provider/user.nk")
	expectRefusal(t, "run this again to finish", "keys", "rotate", "provider", "--dir", dir, "--server", url)
	if after, _ := os.ReadFile(dir + "/keys/provider/user.nk"); err != nil || !bytes.Equal(before, after) {
		t.Errorf("the folder got a login that is refused: %v", err)
	}
	reloaded := startStockServer(t, t.TempDir(), "accounts {\n"+expectOutput(t, "nkey: ", "keys", "users", "--dir", dir)+"}\n")
	expectOutput(t, "SYSTEM_JOBS", "setup", "--server", reloaded, "--keys", dir+"/keys/broker")
	expectOutput(t, "Put a new login", "keys", "rotate", "provider", "--dir", dir, "--server", reloaded)
	connect(t, broker.Remote{URL: reloaded, Keys: keys.Folder(dir + "/keys/provider")})
}

func TestStockServerWithCredentialsFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	create := func(prefix nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(prefix)
		must(t, err)
		public, err := pair.PublicKey()
		must(t, err)
		return pair, public
	}
	sign := func(claims jwt.Claims, signer nkeys.KeyPair) string {
		token, err := claims.Encode(signer)
		must(t, err)
		return token
	}
	operator, operatorID := create(nkeys.PrefixByteOperator)
	_, systemID := create(nkeys.PrefixByteAccount)
	account, accountID := create(nkeys.PrefixByteAccount)
	user, userID := create(nkeys.PrefixByteUser)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage = jwt.NoLimit
	url := startStockServer(t, dir, fmt.Sprintf("operator: %q\nsystem_account: %q\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }\n",
		sign(jwt.NewOperatorClaims(operatorID), operator), systemID, sign(jwt.NewAccountClaims(systemID), operator), accountID, sign(claims, operator)))
	seed, errSeed := user.Seed()
	credentials, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	must(t, errors.Join(errSeed, err, os.WriteFile(dir+"/user.creds", credentials, 0o600)))

	expectOutput(t, "^Made ", "keys", "init", "--dir", dir, "--no-ca")
	expectOutput(t, "SYSTEM_JOBS", "setup", "--server", url, "--credentials", dir+"/user.creds")
	scenario.StartDaemon(t, program(t, "worker", "--server", url, "--credentials", dir+"/user.creds", "--keys", dir+"/keys/worker"))
}
