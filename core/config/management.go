package config

import (
	"errors"
	"slices"
)

// Administrator is the management user that every broker has, outside its configuration.
const Administrator = "admin"

// The kinds that say who may manage the broker.
var (
	ManagementUser = newKind(Broker, "management user", "managementUsers", "username", rule{
		managementNames.doc + "; not `" + Administrator + "`",
		func(name string) error {
			if name == Administrator {
				return errors.New("is built in, and has its password from the broker's environment")
			}
			return managementNames.check(name)
		},
	})
	VPNAccess = newKind(ManagementUser, "VPN access level", "msgVpnAccessLevels", VPN.NameAttribute, rule{VPN.Naming, VPN.checkName})

	managementNames = nameRule(64, ":*?")
)

// Level is a step on the ladder of management rights. Each includes those before.
type Level int

// Levels.
const (
	LevelNone Level = iota
	LevelReadOnly
	LevelReadWrite
	LevelAdmin
)

var levelNames = []string{"none", "read-only", "read-write", "admin"}

func (l Level) String() string { return levelNames[l] }

// Attributes of a management user, and of its level in one VPN.
var (
	ManagerPassword = ManagementUser.password("Stored as a salted hash. Without one, the user cannot log in.")
	managerLevel    = ManagementUser.choice("globalAccessLevel", "none", levelNames, "Its [level](security.md#management-users) for the whole broker.")
	vpnLevel        = VPNAccess.choice("accessLevel", "none", levelNames, "Its level in that message VPN, where the global one gives less.")
)

// GlobalLevel returns a management user's.
func GlobalLevel(user *Object) Level { return Level(slices.Index(levelNames, managerLevel.Of(user))) }

// LevelIn returns the level that a management user is given in one VPN, apart from its global one.
func LevelIn(user *Object, vpn string) Level {
	if given := user.Child(VPNAccess, vpn); given != nil {
		return Level(slices.Index(levelNames, vpnLevel.Of(given)))
	}
	return LevelNone
}
