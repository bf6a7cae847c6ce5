// Package e2e tests the built program as its users run it: a real process, on a
// fake host's root or the real kernel, against a receiver on loopback.
package e2e
