// Keeps "go test ./..." out of node_modules, where some packages ship Go files.
module node
