package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/pubsub"
	"sluice/cmd/sluice/internal/terminal"
	"sluice/core"
	"sluice/translate"
)

// messageFlags describe the messages that pub and request send.
type messageFlags struct {
	pubsub.Template
	files, properties                      []string
	mode, priority, correlationID, replyTo string
}

func (m *messageFlags) add(f *pflag.FlagSet) {
	f.StringArrayVarP(&m.files, "file", "f", nil, "send this `file` whole as one message; - is standard input")
	f.StringArrayVarP(&m.properties, "property", "p", nil, "a user property, as `name=value` or name:type=value; may be repeated")
	f.StringVar(&m.ContentType, "content-type", "", "media `type` of the payload")
	f.BoolVar(&m.Binary, "binary", false, "send bytes even if the payload is UTF-8 text")
	f.StringVar(&m.mode, "mode", "persistent", "delivery `mode`: direct, non-persistent or persistent")
	f.Var(newWaitFlag(&m.Lifetime), "ttl", "lifetime, such as 30 (seconds), 500ms or 2h")
	f.StringVar(&m.priority, "priority", "", "a `number` from 0 to 255; queues tell 0 to 9 apart")
	f.StringVar(&m.MessageID, "id", "", "message `id`")
	f.StringVar(&m.correlationID, "correlation-id", "", "correlation `id`")
	f.StringVar(&m.Type, "type", "", "the application's `name` for this kind of message")
}

// template checks the flags, also against what the broker's protocol can express.
func (m *messageFlags) template(broker *driver.Broker, to core.Destination) (_ *pubsub.Template, err error) {
	m.Destination = to
	mode := slices.Index(pubsub.ModeNames, strings.ToLower(strings.TrimSpace(m.mode)))
	switch {
	case mode < 0:
		return nil, fmt.Errorf("--mode must be direct, non-persistent or persistent, not %q", m.mode)
	case m.Lifetime%time.Millisecond != 0:
		return nil, errors.New("--ttl must be whole milliseconds")
	case strings.ContainsFunc(m.ContentType, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New("--content-type must be printable ASCII")
	case !utf8.ValidString(m.Type):
		return nil, errors.New("--type must be UTF-8")
	case m.Retain && to.Kind == core.ToQueue:
		return nil, errors.New("--retain is for topics, not queues")
	}
	m.Mode = core.DeliveryMode(mode)
	if m.priority != "" {
		priority, err := strconv.ParseUint(strings.TrimSpace(m.priority), 10, 8)
		if err != nil {
			return nil, fmt.Errorf("--priority must be a number from 0 to 255, not %q", m.priority)
		}
		m.Priority = new(uint8(priority))
	}
	if m.correlationID != "" {
		m.CorrelationID = []byte(m.correlationID)
	}
	if m.replyTo != "" {
		if m.ReplyTo, err = parseDestination(m.replyTo, false); err != nil {
			return nil, fmt.Errorf("--reply-to: %w", err)
		}
	}
	for _, text := range m.properties {
		property, err := parseProperty(text)
		if err != nil {
			return nil, fmt.Errorf("--property %.60q: %w", text, err)
		}
		m.Properties = append(m.Properties, property)
	}
	return &m.Template, broker.CheckMessage(&m.Message)
}

func parseProperty(text string) (p core.Property, err error) {
	name, value, found := strings.Cut(text, "=")
	typeName := "string"
	if i := strings.LastIndexByte(name, ':'); i >= 0 {
		name, typeName = name[:i], name[i+1:]
	}
	switch {
	case !found || name == "":
		return p, errors.New("want name=value or name:type=value")
	case !utf8.ValidString(text):
		return p, errors.New("it is not UTF-8")
	}
	p.Name = name
	p.Value, err = translate.ParseValue(typeName, value)
	return p, err
}

// payloads returns those of the arguments or files, or nil if there are neither.
func (m *messageFlags) payloads(cmd *cobra.Command, arguments []string) (pubsub.Payloads, error) {
	switch {
	case len(arguments) > 0 && len(m.files) > 0:
		return nil, errors.New("give payloads as arguments or with --file, not both")
	case len(arguments) > 0:
		return pubsub.Arguments(arguments), nil
	case len(m.files) > 0:
		return pubsub.Files(m.files, cmd.InOrStdin()), nil
	}
	return nil, nil
}

// promptIfTyped keeps a command that waits for a terminal from seeming to hang.
func promptIfTyped(cmd *cobra.Command, prompt string) {
	if terminal.Is(cmd.InOrStdin()) {
		fmt.Fprintln(cmd.ErrOrStderr(), "sluice:", prompt)
	}
}
