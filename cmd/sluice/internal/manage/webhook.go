package manage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/core/config"
	"sluice/core/declare"
	"sluice/protocols/admin/configfile"
)

// A webhook is a REST delivery point. One that is made here has a single REST consumer.
const (
	onlyConsumer    = "main"
	targetAttribute = "postRequestTarget"
)

var bindings, consumers = config.QueueBinding.Collection, config.RESTConsumer.Collection

var webhooks = &resource{
	kind: config.DeliveryPoint,
	columns: []column{
		textColumn("Name", config.DeliveryPoint.NameAttribute), {"State", webhookState, false},
		{"Queues", func(r record) string {
			return joined(r.parts(bindings), textColumn("", config.QueueBinding.NameAttribute).text)
		}, false},
		{"Server", func(r record) string { return joined(r.parts(consumers), serverOf) }, false},
		{"Delivered", func(r record) string {
			var total int64
			for _, consumer := range r.parts(consumers) {
				total += consumer.number("httpResponseSuccessRxMsgCount")
			}
			return fmt.Sprint(total)
		}, true},
		textColumn("Last failure", "lastFailureReason"),
	},
	more:        []column{timeColumn("Failed at", "lastFailureTime")},
	expandsList: true,
	expand:      func(s *session, at declare.Path, r record) error { return s.attach(r, at, bindings, consumers) },
	sections: func(out *output, r record) {
		state, failure := column{"State", webhookState, false}, textColumn("Last failure", "lastFailureReason")
		out.section([]column{textColumn("Queue", config.QueueBinding.NameAttribute), state, textColumn("Target", targetAttribute), failure}, r.parts(bindings))
		out.section([]column{
			{"Server", serverOf, false}, state, textColumn("Login", config.ConsumerAuthScheme.Name), numberColumn("Requests", "httpRequestTxMsgCount"),
			numberColumn("Refused", "httpResponseErrorRxMsgCount"), numberColumn("Timed out", "httpRequestTimedOutTxMsgCount"), failure,
		}, r.parts(consumers))
	},
}

func joined(records []record, text func(record) string) string {
	texts := make([]string, len(records))
	for i, r := range records {
		texts[i] = text(r)
	}
	return strings.Join(texts, ", ")
}

func webhookState(r record) string {
	return choose(r["enabled"] == false, "disabled", choose(r.flag("up"), "up", "down"))
}

func serverOf(consumer record) string {
	address := net.JoinHostPort(consumer.text(config.ConsumerHost.Name), consumer.text(config.ConsumerPort.Name))
	return choose(consumer.flag(config.ConsumerTLS.Name), "https://", "http://") + address
}

func (p Program) webhookCommand() *cobra.Command {
	return Group("webhook", "Post queues' messages to HTTP servers", []string{"webhooks"},
		p.listCommand(webhooks), p.showCommand(webhooks), p.createWebhookCommand(), p.updateWebhookCommand(),
		p.switchCommand(webhooks, "enable", "Let a webhook post", config.DeliveryPointEnabled, true),
		p.switchCommand(webhooks, "disable", "Stop a webhook; its messages wait in their queues", config.DeliveryPointEnabled, false),
		p.deleteCommand(webhooks, func(s *session, deleted record) error {
			for _, binding := range deleted.parts(bindings) {
				s.notice("its queue %q stays, and still takes messages", binding.text(config.QueueBinding.NameAttribute))
			}
			return nil
		}))
}

// webhookFlags give the settings of a webhook's consumer, and those of each of its bindings.
type webhookFlags struct {
	consumer *settings
	binding  config.Values
	headers  map[string]string
}

func newWebhookFlags(cmd *cobra.Command) *webhookFlags {
	w := &webhookFlags{newSettings(cmd, config.RESTConsumer), config.Values{}, map[string]string{}}
	cmd.Flags().FuncP("header", "H", "request `header`, as 'Name: value'; may be repeated", func(header string) error {
		name, value, paired := strings.Cut(header, ":")
		if w.headers[strings.TrimSpace(name)] = strings.TrimSpace(value); !paired {
			return errors.New("want 'Name: value'")
		}
		return nil
	})
	cmd.Flags().Func("token-file", "`file` with a bearer token to send", func(path string) error {
		token, err := configfile.ReadValue(path)
		maps.Copy(w.consumer.flagged, config.Values{
			config.ConsumerAuthScheme.Name: config.AuthHeader, config.ConsumerHeaderName.Name: "Authorization", config.ConsumerHeaderValue.Name: "Bearer " + token,
		})
		return err
	})
	w.consumer.flag("connections", config.ConsumerConnections.Attribute, "`number` of requests at a time; 1 keeps messages in order (3 when new)", nil)
	w.consumer.flag("reject-status", config.ConsumerRejectedStatuses.Attribute, "`statuses` that make a message dead at once, such as 400,410-415", nil)
	w.consumer.addSetFlags()
	return w
}

// urlParts leaves the target unparsed, as it may hold expressions.
var urlParts = regexp.MustCompile(`(?is)^(https?://[^/?]+)(.*)$`)

func (w *webhookFlags) setURL(text string) error {
	errURL := driver.Usage.Errorf("the URL must be like https://host:port/path") // and is not quoted, as it may hold a password
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return errURL
	}
	server, err := url.Parse(parts[1])
	if err != nil || server.Fragment != "" || server.Hostname() == "" {
		return errURL
	}
	secure := server.Scheme == "https"
	port, err := strconv.Atoi(cmp.Or(server.Port(), choose(secure, "443", "80")))
	if err != nil {
		return errURL
	}
	maps.Copy(w.consumer.flagged, config.Values{config.ConsumerHost.Name: server.Hostname(), config.ConsumerPort.Name: port, config.ConsumerTLS.Name: secure})
	if password, _ := server.User.Password(); server.User != nil {
		if w.consumer.flagged[config.ConsumerAuthScheme.Name] != nil {
			return driver.Usage.Errorf("give either --token-file or a username in the URL")
		}
		maps.Copy(w.consumer.flagged, config.Values{
			config.ConsumerAuthScheme.Name: config.AuthBasic, config.ConsumerUsername.Name: server.User.Username(), config.ConsumerPassword.Name: password,
		})
	}
	w.binding[targetAttribute] = "/" + strings.TrimPrefix(parts[2], "/")
	w.binding["requestTargetEvaluation"] = choose(strings.Contains(parts[2], "${"), "substitution-expressions", "none")
	return nil
}

// bind declares a binding with its headers.
func (w *webhookFlags) bind(at declare.Path, ifExists declare.IfExists) []declare.Object {
	objects := []declare.Object{{Path: at, Attributes: w.binding, IfExists: ifExists}}
	for name, value := range w.headers {
		objects = append(objects, declare.Object{Path: at.Child(config.RequestHeader, name), Attributes: config.Values{"headerValue": value}})
	}
	return objects
}

func (p Program) createWebhookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME URL", Short: "Make a webhook that is ready to post, and its queue",
		Long: `Make a webhook that posts the messages of a queue to a URL. The queue has the
webhook's name unless --queue gives another, and is made if it is missing.

A username and password in the URL are sent by HTTP Basic authentication. The
URL's path and the headers may hold expressions, such as ${topic()}.`,
		Example: "  sluice webhook create billing https://billing.example/orders --topic 'orders/>' --token-file token.txt",
	}
	cmd.Flags().SortFlags = false
	topics, queueName := topicFlag(cmd), cmd.Flags().StringP("queue", "q", "", "`name` of the queue (default: the webhook's)")
	_ = cmd.RegisterFlagCompletionFunc("queue", p.complete(queues.names))
	w := newWebhookFlags(cmd)
	declared := w.consumer.creation()
	return p.about(webhooks, cmd, func(s *session, at declare.Path, rest []string) error {
		if err := w.setURL(rest[0]); err != nil {
			return err
		}
		consumer, queue := declared(at.Child(config.RESTConsumer, onlyConsumer)), queues.path(s, cmp.Or(*queueName, at.Name()))
		point := declare.Object{Path: at, IfExists: consumer.IfExists}
		if ended, err := s.refuseOrLeave(point); ended {
			return err
		}
		objects := append(w.bind(at.Child(config.QueueBinding, queue.Name()), declare.Leave), point, consumer, ensured(queue))
		return s.change(append(objects, s.subscriptions(queue, *topics)...)...)
	})
}

func (p Program) updateWebhookCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "update NAME [URL]", Short: "Change a webhook's URL or settings"}
	w := newWebhookFlags(cmd)
	return p.about(webhooks, cmd, func(s *session, at declare.Path, newURL []string) error {
		parts := record{}
		if err := s.attach(parts, at, bindings, consumers); err != nil {
			return err
		} else if n := len(parts.parts(consumers)); n != 1 {
			return driver.Refused.Errorf("%s has %s, not one; change it with sluice apply", at[1:], count(n, config.RESTConsumer.Noun))
		} else if len(newURL) > 0 {
			if err := w.setURL(newURL[0]); err != nil {
				return err
			}
		} else if len(w.consumer.values())+len(w.headers) == 0 {
			return errNoSettings
		}
		objects := []declare.Object{w.consumer.update(at.Child(config.RESTConsumer, parts.parts(consumers)[0].text(config.RESTConsumer.NameAttribute)))}
		for _, binding := range parts.parts(bindings) {
			objects = append(objects, w.bind(at.Child(config.QueueBinding, binding.text(config.QueueBinding.NameAttribute)), declare.Update)...)
		}
		return s.change(objects...)
	})
}
