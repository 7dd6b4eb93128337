package main

import (
	"encoding/json"
	"strings"
	"testing"

	"sluice/translate"
)

func FuzzPropertyFlag(f *testing.F) {
	for _, seed := range []string{"a=b=c", "a:b:int8=-1", "n:double=NaN", "n:null=", "n:bool=1", "=", "n:what=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parseProperty(text)
		if err == nil && (p.Name == "" || !strings.HasPrefix(text, p.Name) || !json.Valid(translate.AppendJSONValue(nil, p.Value))) {
			t.Errorf("%q gives %+v", text, p)
		}
	})
}

func FuzzDestinationIsReadBackFromItsAddress(f *testing.F) {
	for _, seed := range []string{"a/b", "QUEUE://q", "topic://queue://q", "#P2P/QTMP/x", "#P2P/QUE/q", "topic://"} {
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, queue bool) {
		d, err := parseDestination(text, queue)
		if err != nil {
			return
		}
		if again := translate.ParseAddress(translate.FormatAddress(d), translate.UnspecifiedNode, translate.UnspecifiedNode); again != d {
			t.Errorf("%+v came back as %+v", d, again)
		}
	})
}
