//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/integration/harness"
)

// apiServer starts a real one, which objects to pods that its strictest security
// standard forbids. It returns kubectl's flags.
func apiServer(t *testing.T) []string {
	dir := t.TempDir()
	run(t, "openssl", "genrsa", "-out", dir+"/key", "2048")
	harness.Check(t, os.WriteFile(dir+"/tokens", []byte("token,test,1,system:masters\n"), 0o600))
	log, err := os.Create(dir + "/log")
	harness.Check(t, err)
	defer log.Close()
	for _, server := range []*exec.Cmd{
		exec.CommandContext(t.Context(), "etcd"),
		exec.CommandContext(t.Context(), "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--token-auth-file=tokens",
			"--bind-address=127.0.0.1", "--advertise-address="+gateway, "--service-cluster-ip-range=10.96.0.0/24",
			"--service-account-key-file=key", "--service-account-signing-key-file=key", "--service-account-issuer=test"),
	} {
		server.Dir, server.Stderr = dir, log
		harness.Check(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() })
	}
	flags := []string{"--kubeconfig=/dev/null", "--server=https://127.0.0.1:6443", "--certificate-authority=" + dir + "/apiserver.crt", "--token=token", "--cache-dir=" + dir}
	for deadline := time.Now().Add(6 * harness.Patience); ; time.Sleep(time.Second) {
		if _, err := try("kubectl", append(flags, "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")...); err == nil {
			return flags
		} else if time.Now().After(deadline) {
			t.Fatal(err, read(t, log.Name()))
		}
	}
}

type probe struct{ HTTPGet struct{ Path string } }

// An object is a Service, a StatefulSet or a Deployment.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Ports                            []struct{ Port int }
		Selector                         map[string]any
		PublishNotReadyAddresses         bool
		ServiceName, PodManagementPolicy string
		Replicas                         int
		Template                         struct {
			Metadata struct{ Labels map[string]any }
			Spec     struct {
				Containers []struct {
					Args []string
					Env  []struct {
						Name, Value string
						ValueFrom   struct{ FieldRef struct{ FieldPath string } }
					}
					EnvFrom                       []struct{ SecretRef struct{ Name string } }
					LivenessProbe, ReadinessProbe probe
					VolumeMounts                  []struct{ MountPath string }
				}
			}
		}
	}
}

// admit has the API server validate some files, and returns their objects by kind and name.
func admit(t *testing.T, kubectl []string, source string) map[string]object {
	var list struct{ Items []object }
	admitted := run(t, "kubectl", append(kubectl, "apply", source, "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json")...)
	harness.Check(t, json.Unmarshal([]byte(admitted), &list))
	objects := map[string]object{}
	for _, o := range list.Items {
		objects[o.Kind+" "+o.Metadata.Name] = o
	}
	return objects
}

// pods returns a workload's containers, with the ports of the Service that selects them.
func pods(t *testing.T, workload, service object) (containers []*container) {
	if labels := workload.Spec.Template.Metadata.Labels; len(labels) == 0 || !maps.Equal(service.Spec.Selector, labels) {
		t.Fatalf("Service %q does not select the pods of %q", service.Metadata.Name, workload.Metadata.Name)
	}
	const domain = "default.svc.cluster.local"
	spec := workload.Spec.Template.Spec.Containers[0]
	for i := range workload.Spec.Replicas {
		name := fmt.Sprintf("%s-%d", workload.Metadata.Name, i)
		c := &container{
			name: name + "." + service.Metadata.Name + "." + domain, searchDomain: domain, volume: spec.VolumeMounts[0].MountPath,
			liveness: spec.LivenessProbe.HTTPGet.Path, readiness: spec.ReadinessProbe.HTTPGet.Path,
		}
		if len(spec.EnvFrom) > 0 && spec.EnvFrom[0].SecretRef.Name == "sluice" {
			c.env = []string{"SLUICE_ADMIN_PASSWORD=" + adminPassword, "SLUICE_CLUSTER_SECRET=" + clusterSecret}
		}
		fields := map[string]string{"metadata.name": name, "metadata.namespace": "default"}
		var references []string
		for _, variable := range spec.Env {
			value := strings.NewReplacer(references...).Replace(variable.Value) + fields[variable.ValueFrom.FieldRef.FieldPath]
			c.env, references = append(c.env, variable.Name+"="+value), append(references, "$("+variable.Name+")", value)
		}
		for _, arg := range spec.Args {
			c.args = append(c.args, strings.NewReplacer(references...).Replace(arg))
		}
		for _, port := range service.Spec.Ports {
			c.ports = append(c.ports, port.Port)
		}
		containers = append(containers, c)
	}
	return containers
}

func TestKubernetes(t *testing.T) {
	var single, group map[string]object
	if !t.Run("admission", func(t *testing.T) {
		kubectl := slices.Clip(apiServer(t))
		single, group = admit(t, kubectl, "--filename="+files+"kubernetes.yaml"), admit(t, kubectl, "--kustomize="+files+"ha")
	}) {
		return
	}
	t.Run("broker", func(t *testing.T) {
		checkBroker(t, pods(t, single["StatefulSet sluice"], single["Service sluice"])[0])
	})
	t.Run("group", func(t *testing.T) {
		nodes := group["StatefulSet sluice"]
		service := group["Service "+nodes.Spec.ServiceName]
		if nodes.Spec.PodManagementPolicy != "Parallel" || !service.Spec.PublishNotReadyAddresses {
			t.Error("the nodes must all start and find each other before any is ready")
		}
		checkGroup(t, pods(t, group["Deployment sluice-balancer"], group["Service sluice"])[0], pods(t, nodes, service)...)
	})
}
