package configfile

import (
	"fmt"
	"slices"
	"strings"

	"sluice/core/config"
)

// everyday has the words of the command line that are not SEMP's.
var everyday = map[string][]string{
	"vpns": {"msgVpns"}, "tenants": {"msgVpns"}, "users": {"clientUsernames", "managementUsers"}, "managers": {"managementUsers"},
	"webhooks": {"restDeliveryPoints"}, "topics": {"subscriptions"}, "ttl": {"maxTtl"}, "dmq": {"deadMsgQueue"},
	"quota": {"maxMsgSpoolUsage", "maxSpoolUsage"}, "acl": {"aclProfileName"}, "profile": {"clientProfileName"},
}

func keysOf(kind *config.Kind) (keys []string) {
	for _, child := range kind.Children {
		keys = append(keys, child.Collection)
	}
	if kind == config.VPN {
		keys = append(keys, portsKey)
	}
	return append(keys, attributesOf(kind)...)
}

func attributesOf(kind *config.Kind) (names []string) {
	for _, a := range kind.Attributes {
		names = append(names, a.Name)
	}
	return names
}

// SuggestAttribute ends a message about an unknown attribute with the one that was probably meant, if any.
func SuggestAttribute(kind *config.Kind, name string) string {
	return didYouMean(name, attributesOf(kind)...)
}

// suggestKey ends a message about a key that an object of the kind lacks.
func suggestKey(kind *config.Kind, key string) string {
	if strings.Contains(key, "\u00a0") {
		return "; it holds a no-break space"
	}
	near := slices.Clone(kind.Children)
	for above := kind.Parent; above != nil; above = above.Parent {
		near = append(near, above)
	}
	for _, other := range near {
		if slices.Contains(keysOf(other), key) {
			return fmt.Sprintf("; that belongs to a %s, so check the indentation", other.Noun)
		}
	}
	if hint := didYouMean(key, keysOf(kind)...); hint != "" || kind != config.Broker {
		return hint
	}
	return "; it has " + strings.Join(keysOf(kind), " and ")
}

// didYouMean ends a message with the known word that is a few slips from the given one, or contains it.
func didYouMean(given string, known ...string) string {
	if len(given) > 100 {
		return ""
	}
	fold := func(word string) string {
		return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(word))
	}
	given = fold(given)
	best, bestCost := "", 1+min(3, len(given)/3)
	for _, word := range known {
		cost := slips(given, fold(word))
		if slices.Contains(everyday[given], word) {
			cost = 0
		}
		if cost < bestCost {
			best, bestCost = word, cost
		}
	}
	if at := slices.IndexFunc(known, func(word string) bool { return strings.Contains(fold(word), given) }); best == "" && len(given) > 3 && at >= 0 {
		best = known[at]
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// slips counts the characters to add, drop, change or swap to turn a into b.
func slips(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if rows[i][j] = max(i, j); i == 0 || j == 0 {
				continue
			}
			rows[i][j] = 1 + min(rows[i-1][j], rows[i][j-1], rows[i-1][j-1])
			if a[i-1] == b[j-1] {
				rows[i][j] = rows[i-1][j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], 1+rows[i-2][j-2])
			}
		}
	}
	return rows[len(a)][len(b)]
}
