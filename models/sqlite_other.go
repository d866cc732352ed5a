//go:build !cgo

package models

// resultCode has nothing to find, since the driver opens no file without cgo.
func resultCode(error) (int, error) { return 0, nil }
