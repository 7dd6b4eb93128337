# A high-availability group and its load balancer. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [nodes.yaml, balancer.yaml]
configMapGenerator:
  - name: sluice-balancer
    files: [haproxy.cfg]
images:
  - name: sluice
    newName: sluice # where you have pushed it
