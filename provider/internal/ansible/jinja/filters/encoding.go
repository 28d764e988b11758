package filters

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
)

func base64Of(c *call) *base64.Encoding {
	if name := strings.ToLower(c.Text(c.Optional("encoding", "utf-8"))); name != "utf-8" && name != "utf8" {
		c.Fail("%s supports only the encoding utf-8", c.Name)
	}
	if c.Flag("urlsafe", false) {
		return base64.URLEncoding
	}
	return base64.StdEncoding
}

func b64encode(c *call, input value) value {
	return c.Made(base64Of(c).EncodeToString([]byte(c.Str(input))))
}

func b64decode(c *call, input value) value {
	data, err := base64Of(c).DecodeString(strings.NewReplacer(" ", "", "\t", "").Replace(c.Str(input)))
	if err != nil {
		c.Fail("b64decode: the text is not base64")
	}
	c.CheckUTF8(string(data))
	return c.Made(string(data))
}

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

func digest(algorithm, data string) []byte {
	state := hashes[algorithm]()
	state.Write([]byte(data))
	return state.Sum(nil)
}

func digestOf(algorithm string) filter {
	return func(c *call, input value) value { return hex.EncodeToString(digest(algorithm, c.Str(input))) }
}

func hashFilter(c *call, input value) value {
	algorithm := strings.ToLower(c.Text(c.Optional("hashtype", "sha1")))
	if hashes[algorithm] == nil {
		c.Fail("hash supports md5, sha1, sha224, sha256, sha384 and sha512")
	}
	return digestOf(algorithm)(c, input)
}

func toUUID(c *call, input value) value {
	const ansibleNamespace = "361E6D51-FAEC-444A-9079-341386DA8E2E"
	namespace, err := hex.DecodeString(strings.ReplaceAll(c.Text(c.Optional("namespace", ansibleNamespace)), "-", ""))
	if err != nil || len(namespace) != 16 {
		c.Fail("the namespace of to_uuid must be a UUID")
	}
	id := digest("sha1", string(namespace)+c.Str(input))
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80 // version 5
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}
