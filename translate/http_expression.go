package translate

import (
	"time"

	"sluice/core"
	"sluice/core/expression"
)

// ForExpressions returns what a webhook's expressions see of m, whose content is c.
func ForExpressions(m *core.Message, c *core.Content, now core.Millis) *expression.Message {
	return &expression.Message{
		ID: brokerMessageID(m), Topic: m.Destination.Topic(), CorrelationID: string(c.CorrelationID), Now: time.UnixMilli(int64(now)),
		Property: func(name string) string {
			for _, p := range c.Properties {
				if p.Name == name {
					return propertyText(p.Value)
				}
			}
			return ""
		},
	}
}
