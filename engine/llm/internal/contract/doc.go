// Package contract holds the tests that every provider must pass. Each runs
// against a server that the test starts.
package contract
