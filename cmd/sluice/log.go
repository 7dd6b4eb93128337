package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"sluice/cmd/sluice/internal/terminal"
)

// newLogger logs to standard error.
func newLogger(levelName, format string) (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(strings.TrimSpace(levelName))
	if err != nil {
		return zerolog.Nop(), fmt.Errorf("--log-level must be debug, info, warn or error, not %q", levelName)
	}
	log := zerolog.New(os.Stderr).Level(level).With().Timestamp().Logger()
	switch strings.TrimSpace(format) {
	case "json":
		return log, nil
	case "text":
		return log.Output(zerolog.ConsoleWriter{
			Out: os.Stderr, NoColor: !terminal.Is(os.Stderr), TimeFormat: time.DateTime,
			FieldsOrder: []string{"service", "address", "vpn"},
		}), nil
	}
	return zerolog.Nop(), fmt.Errorf("--log-format must be text or json, not %q", format)
}
