package config

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/core"
)

func kindsBelow(parent *Kind) (all []*Kind) {
	for _, k := range parent.Children {
		all = append(append(all, k), kindsBelow(k)...)
	}
	return all
}

// FuzzEveryNameAndSetting gives one text to every rule of the schema, so that it
// reaches the parser of a new setting too.
func FuzzEveryNameAndSetting(f *testing.F) {
	for _, seed := range []string{"", "q", "a/*/>", "!a/b*", "mqtt,a/+/#", "10.0.0.0/8", "::1", "400,410-415", "https://h:1/p?q", "/${topic(1)}%20", "X-Name", "a = 1"} {
		f.Add(seed)
	}
	kinds := kindsBelow(Broker)
	f.Fuzz(func(t *testing.T, text string) {
		for _, k := range kinds {
			if k.checkName(text) == nil && !utf8.ValidString(text) {
				t.Errorf("a %s may be named %q, which JSON cannot store", k.Noun, text)
			}
			for _, a := range k.Attributes {
				if _, isText := a.Default.(string); !isText || a.same != nil { // a password takes long to hash
					continue
				}
				if stored, err := a.parse(text); err == nil && !utf8.ValidString(stored.(string)) {
					t.Errorf("%s takes %q, which JSON cannot store", a.Name, stored)
				}
			}
		}
	})
}

func FuzzStoredConfigurationSurvivesEncoding(f *testing.F) {
	edit := NewEdit(Empty())
	for _, path := range []Path{At(VPN, "v"), At(Queue, "v", "q")} {
		if err := edit.Create(path, nil); err != nil {
			f.Fatal(err)
		}
	}
	f.Add(edit.Encode())
	f.Add([]byte(`[{"path":["msgVpns","v"],"values":{}},{"path":["msgVpns","v","queues","q"]},{"path":["msgVpns","v"]}]`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := Empty().Apply(stored)
		if err != nil {
			return
		}
		if second, err := Empty().Apply(first.Encode()); err != nil || !bytes.Equal(first.Encode(), second.Encode()) {
			t.Errorf("%s does not come back: %v", first.Encode(), err)
		}
	})
}

func FuzzExceptionIsAPlainFilter(f *testing.F) {
	f.Add("smf,a/$client-username/>", "a/$client-username/b")
	f.Add("mqtt,$share/g/#", "a")
	f.Fuzz(func(t *testing.T, name, topic string) {
		filter, err := ParseException(name)
		if err != nil || core.CheckTopic(topic) != nil {
			return
		}
		if filter.Share() != "" || filter.Matches(topic) && !filter.Overlaps(filter) {
			t.Errorf("%q is shared, or matches %q without overlapping itself", name, topic)
		}
	})
}

func FuzzStatusCodesAreErrorsThatTheListNames(f *testing.F) {
	for _, seed := range []string{"", "400, 410-415,599", "415-410", "+400", "400,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		codes, _ := parseStatusCodes(list)
		for code := range 1000 {
			starts := codes.Contains(code) && !codes.Contains(code-1)
			if codes.Contains(code) && (code < 400 || code > 599) || starts && !strings.Contains(list, strconv.Itoa(code)) {
				t.Fatalf("%q holds %d", list, code)
			}
		}
	})
}

// FuzzOnlyItsPasswordMatchesAHash keeps the cost fixed: that part is trusted, and
// would take any amount of memory.
func FuzzOnlyItsPasswordMatchesAHash(f *testing.F) {
	f.Add("secret", "secret", "salt 00")
	f.Add("secret", "secret\x00", "")
	f.Fuzz(func(t *testing.T, password, tried, saltAndKey string) {
		cheap := passwordCost{passes: 1, memoryKiB: 8}
		if PasswordMatches(derivePassword(password, "salt", cheap), tried) != (tried == password) {
			t.Errorf("wrong about %q for %q", tried, password)
		}
		stored := "argon2id 1 8 " + saltAndKey
		if salt, _, _ := strings.Cut(saltAndKey, " "); PasswordMatches(stored, tried) && stored != derivePassword(tried, salt, cheap) {
			t.Errorf("%q matches %q", tried, stored)
		}
	})
}

func FuzzPEMIsTakenWholeOrRefused(f *testing.F) {
	block := func(kind string) func([]byte, error) string {
		return func(der []byte, err error) string {
			if err != nil {
				f.Fatal(err)
			}
			return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
		}
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	issuer := &x509.Certificate{SerialNumber: big.NewInt(1), KeyUsage: x509.KeyUsageCRLSign, SubjectKeyId: []byte{1}}
	certificate := block("CERTIFICATE")(x509.CreateCertificate(rand.Reader, issuer, issuer, key.Public(), key))
	f.Add(certificate + "\ufeff" + certificate)
	f.Add(certificate + block("PRIVATE KEY")(x509.MarshalPKCS8PrivateKey(key)))
	f.Add(block("X509 CRL")(x509.CreateRevocationList(rand.Reader, &x509.RevocationList{Number: big.NewInt(1)}, issuer, key)))
	f.Fuzz(func(t *testing.T, text string) {
		blocks := strings.Count(text, "-----BEGIN ")
		if certificates, err := ParseAuthorities(text); err == nil && len(certificates) < blocks {
			t.Errorf("%d certificates from %d blocks", len(certificates), blocks)
		}
		if lists, err := ParseRevocations(text); err == nil && len(lists) < blocks {
			t.Errorf("%d lists from %d blocks", len(lists), blocks)
		}
		if identity, err := ParseIdentity(text); err == nil && (identity.PrivateKey == nil || len(identity.Certificate) == 0) {
			t.Error("half an identity was taken")
		}
	})
}
