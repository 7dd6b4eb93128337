package manage

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/cmd/sluice/internal/terminal"
	"sluice/core/declare"
)

const (
	browsePage    = 100
	previewLength = 60
)

var messageColumns = []column{
	numberColumn("ID", "msgId"), timeColumn("Stored", "spooledTime"), textColumn("Destination", "destination"), bytesColumn("Size", "attachmentSize"),
	numberColumn("Redelivered", "redeliveryCount"), textColumn("Dead for", "deadReason"), textColumn("Dead in", "deadFrom"),
}

var previewColumn = column{"Payload", func(r record) string {
	return choose(r.text("payloadEncoding") == "base64", "(binary)", shorten(r.text("payload"), previewLength))
}, false}

func (p Program) browseCommand(r *resource) *cobra.Command {
	cmd := &cobra.Command{
		Use: "browse NAME", Short: "Show messages, and leave them where they are",
		Long: "Show messages, oldest first, and leave them where they are. With --json, each is a line.\nOnly --id shows more than the first 16 KiB of a payload.",
	}
	f := cmd.Flags()
	f.SortFlags = false
	limit := f.UintP("count", "n", 20, "most messages to show; 0 is all")
	id := f.Uint64("id", 0, "show the one message with this `id` in full")
	raw := f.Bool("raw", false, "with --id, write only its payload, unescaped unless to a terminal")
	return p.about(r, cmd, func(s *session, at declare.Path, _ []string) error {
		switch s.local = !*raw; {
		case f.Changed("id"):
			return s.showMessage(at, *id, *raw)
		case *raw:
			return driver.Usage.Errorf("--raw needs the --id of a message")
		}
		err := s.browse(at, "msgContents", int64(*limit))
		if semp.StatusOf(err) == "UNAUTHORIZED" {
			s.notice("payloads are left out: %v", err)
			err = s.browse(at, "msgs", int64(*limit))
		}
		return err
	})
}

func (s *session) browse(at declare.Path, collection string, limit int64) error {
	var (
		rows       [][]string
		seen       atomic.Int64
		dead, more bool
		columns    = append(slices.Clone(messageColumns), previewColumn)
		stop       = func() {}
	)
	if !s.json { // which is its own progress
		stop = s.showProgress(func() string { return "read " + count(seen.Load(), "message") })
	}
	err := s.each(route("monitor", at, collection), url.Values{"count": {strconv.Itoa(browsePage)}}, func(m record) bool {
		if more = seen.Add(1) > limit && limit > 0; more {
			return false
		} else if s.json {
			s.out.json(m, "")
		} else {
			rows, dead = append(rows, cells(columns, m)), dead || m.text("deadReason") != ""
		}
		return s.out.err == nil
	})
	if stop(); err != nil || s.json {
		return err
	}
	if end := len(messageColumns); !dead {
		columns = slices.Delete(columns, end-2, end)
		for i := range rows {
			rows[i] = slices.Delete(rows[i], end-2, end)
		}
	}
	if s.out.rows(columns, rows); more {
		s.notice("there are more; --count 0 shows all")
	}
	return nil
}

func (s *session) showMessage(at declare.Path, id uint64, raw bool) error {
	m, err := s.monitor(at, "msgContents", strconv.FormatUint(id, 10))
	if err != nil {
		return err
	}
	payload := m.text("payload")
	if m.text("payloadEncoding") == "base64" {
		decoded, _ := base64.StdEncoding.DecodeString(payload) // as the broker encoded it
		payload = string(decoded)
	}
	switch {
	case raw && terminal.Is(s.out.to):
		s.out.line("%s", readable(payload))
	case raw:
		s.out.write(payload)
	case s.json:
		s.out.json(m, "")
	default:
		s.out.details(append(slices.Clone(messageColumns),
			timeColumn("Expires", "expiryTime"), timeColumn("Held until", "deliveryEligibleTime"), textColumn("Publisher", "publisherName"),
			textColumn("Protocol", "protocol"), textColumn("Mode", "deliveryMode"), textColumn("Priority", "priority"),
			textColumn("Message id", "applicationMsgId"), textColumn("Correlation id", "correlationId"), textColumn("Reply to", "replyTo"),
			textColumn("Type", "applicationMsgType"), textColumn("Content type", "contentType"), textColumn("Content encoding", "contentEncoding"),
			textColumn("Kind", "bodyKind")), m)
		s.out.section([]column{textColumn("Property", "name"), textColumn("Type", "type"), {"Value", propertyValue, false}}, m.parts("userProperties"))
		s.out.line("\n%s", readable(payload))
	}
	return nil
}

func propertyValue(property record) string {
	if text, ok := property["value"].(string); ok {
		return text
	}
	encoded, _ := json.Marshal(property["value"]) // it came from JSON
	return string(encoded)
}
