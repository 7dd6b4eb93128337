package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// jndiFile is a jndi.properties for Qpid JMS's JmsInitialContextFactory.
type jndiFile struct {
	factory, url, username string
	queues, topics         []string
}

func (f *jndiFile) String() string {
	var out strings.Builder
	// Qpid expands ${...} in values, but not in keys, and reads $$ as $.
	set := func(key, value string) {
		fmt.Fprintf(&out, "%s = %s\n", escapeProperty(key, " =:"), escapeProperty(strings.ReplaceAll(value, "$", "$$"), ""))
	}
	set("java.naming.factory.initial", "org.apache.qpid.jms.jndi.JmsInitialContextFactory")
	out.WriteString("\n")
	set("connectionfactory."+f.factory, f.url)
	if f.username != "" {
		options := "property.connectionfactory." + f.factory
		set(options+".username", f.username)
		out.WriteString(escapeProperty(options+".password", " =:") + " = ${SLUICE_PASSWORD}\n")
	}

	// All kinds share one namespace, in which Qpid has two names of its own.
	taken := map[string]bool{f.factory: true, "dynamicQueues": true, "dynamicTopics": true}
	bind := func(kind string, destinations []string) {
		if len(destinations) > 0 {
			out.WriteString("\n")
		}
		for _, destination := range slices.Compact(slices.Sorted(slices.Values(destinations))) {
			name := destination
			if taken[name] {
				for taken[name] || slices.Contains(f.queues, name) || slices.Contains(f.topics, name) {
					name = kind + "/" + name
				}
				fmt.Fprintf(&out, "# The next %s's own name is taken.\n", kind)
			}
			taken[name] = true
			set(kind+"."+name, destination)
		}
	}
	bind("queue", f.queues)
	bind("topic", f.topics)
	return out.String()
}

// escapeProperty writes text as java.util.Properties reads it, with a backslash
// before each of the special characters. The result is printable ASCII, so it
// means the same in ISO 8859-1 and UTF-8.
func escapeProperty(text, special string) string {
	var out strings.Builder
	units := utf16.Encode([]rune(text))
	for i, unit := range units {
		switch r := rune(unit); {
		case r < ' ' || r > '~', r == ' ' && i == len(units)-1: // editors trim a line's last space
			fmt.Fprintf(&out, `\u%04x`, unit)
		case r == '\\' || r == ' ' && i == 0 || strings.ContainsRune(special, r):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
