package declare

import (
	"encoding/json"
	"maps"

	"sluice/core/config"
)

const manyEndpoints int64 = 100_000

var readyEndpoint = config.Values{config.QueueIngress.Name: true, config.QueueEgress.Name: true, config.QueuePermission.Name: config.Consume.String()}

// ready has the defaults that differ from SEMP's, in which a new object is off and allows nothing.
var ready = map[*config.Kind]config.Values{
	config.VPN: {config.VPNEnabled.Name: true, config.VPNSpoolMB.Name: int64(config.MaxSpoolMB), config.VPNMaxEndpoints.Name: manyEndpoints},
	config.ClientProfile: {
		config.ProfileSend.Name: true, config.ProfileReceive.Name: true, config.ProfileCreate.Name: true,
		config.ProfileShare.Name: true, config.ProfileTransactions.Name: true, config.ProfileMaxEndpoints.Name: manyEndpoints,
		// SEMP's defaults of 10 and 256 are below a listener pool's sessions and a batch job's commits.
		config.ProfileMaxTransactions.Name: int64(1024), config.ProfileMaxTransacted.Name: config.ProfileMaxTransacted.Max,
	},
	config.ACLProfile:       {config.ACLConnect.Default.Name: config.Allow},
	config.ClientUsername:   {config.UsernameEnabled.Name: true},
	config.OAuthProfile:     {config.OAuthEnabled.Name: true},
	config.Queue:            readyEndpoint,
	config.TopicEndpoint:    readyEndpoint,
	config.MQTTSession:      {config.SessionEnabled.Name: true},
	config.MQTTSubscription: {config.SubscriptionQoS.Name: int64(1)},
	config.RetainCache:      {"enabled": true},
	config.DeliveryPoint:    {config.DeliveryPointEnabled.Name: true},
	config.RESTConsumer:     {config.ConsumerEnabled.Name: true},
}

// Defaults returns the values that a declared object has unless it says otherwise,
// where they are not the schema's. Some follow from those that it is given.
func Defaults(path Path, given config.Values) config.Values {
	values := implied(path, given)
	maps.Copy(values, ready[path.Kind()])
	if path.Kind() == config.ACLProfile && path.isBuiltIn() {
		values[config.ACLPublish.Default.Name], values[config.ACLSubscribe.Default.Name] = config.Allow, config.Allow
	}
	return values
}

// implied turns on the switches without which a given value would do nothing.
func implied(path Path, given config.Values) config.Values {
	values := config.Values{}
	switch {
	case path.Kind() == config.VPN:
		for _, service := range config.Services {
			if port, ok := given[service.Port.Name]; ok {
				values[service.Enabled.Name] = number(port) != 0
			}
		}
	case path.IsEndpoint() && number(given[config.QueueMaxTTL.Name]) != 0:
		values[config.QueueRespectTTL.Name] = true
	}
	return values
}

// number returns an integer among Values, and 0 for anything else.
func number(value any) (n int64) {
	raw, _ := json.Marshal(value)
	_ = json.Unmarshal(raw, &n)
	return n
}
