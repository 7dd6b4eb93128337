//go:build deploy

package deploy

import (
	"encoding/json"
	"testing"

	"sluice/integration/harness"
)

// compose returns a file's services, as Compose itself reads them.
func compose(t *testing.T, file string) map[string]*container {
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Healthcheck struct{ Test []string }
			Ports       []struct{ Target int }
			Volumes     []struct{ Target string }
		}
	}
	config := run(t, "env", "SLUICE_ADMIN_PASSWORD="+adminPassword, "SLUICE_CLUSTER_SECRET="+clusterSecret,
		"docker-compose", "--file", files+file, "config", "--format", "json")
	harness.Check(t, json.Unmarshal([]byte(config), &project))
	containers := map[string]*container{}
	for name, service := range project.Services {
		c := &container{name: name, searchDomain: ".", args: service.Command, volume: service.Volumes[0].Target}
		for variable, value := range service.Environment {
			c.env = append(c.env, variable+"="+value)
		}
		for _, port := range service.Ports {
			c.ports = append(c.ports, port.Target)
		}
		if test := service.Healthcheck.Test; test != nil {
			c.healthcheck = test[1:] // after CMD
		}
		containers[name] = c
	}
	return containers
}

func TestComposeBroker(t *testing.T) {
	checkBroker(t, compose(t, "compose.yaml")["sluice"])
}

func TestComposeGroup(t *testing.T) {
	services := compose(t, "ha/compose.yaml")
	checkGroup(t, services["balancer"], services["node-1"], services["node-2"], services["node-3"])
}
