//go:build profile

package main

import (
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
)

// A binary built with the tag "profile" serves Go's profiles, without a password,
// on the host:port in SLUICE_PROFILE_ADDRESS. `make bench PROFILE=folder` uses it.
func init() {
	if address := os.Getenv("SLUICE_PROFILE_ADDRESS"); address != "" {
		go func() { log.Fatal(http.ListenAndServe(address, nil)) }()
	}
}
