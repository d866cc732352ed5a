// Package proptest holds the engine's property tests. They run random graphs on
// the engine and on a small model that shares no code with it, and compare every checkpoint.
package proptest
