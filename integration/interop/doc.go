// Package interop runs other projects' clients, in Java, Python, JavaScript and
// C, against the real binary. Its tests have the build tag "interop", and need
// what `make interop` installs.
package interop
