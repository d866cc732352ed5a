// Package binarytest gives Atelier's own tests the real program.
package binarytest

import (
	"context"
	"fmt"
	"os/exec"
	"runtime/debug"
	"slices"
)

// Race reports whether the tests, and so the program, have the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Build writes the program to path.
func Build(ctx context.Context, path string) error {
	// Unlike go build, go run keeps what it links in the build cache, for the next package and the next run.
	output, err := exec.CommandContext(ctx, "go", "run", fmt.Sprint("-race=", Race()), "-exec", "cp", "atelier/cmd/atelier", path).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}
