// Package pythontest finds the Python that tests run other people's clients and servers with.
package pythontest

import (
	"os"
	"testing"
)

// Python returns ATELIER_TEST_PYTHON: the interpreter of a virtual environment that
// holds .ci/requirements.txt. Without it the test is skipped, or fails if the CI variable is set.
func Python(t *testing.T) string {
	t.Helper()
	python := os.Getenv("ATELIER_TEST_PYTHON")
	if python == "" {
		const missing = "ATELIER_TEST_PYTHON is not set: install .ci/requirements.txt in a virtual environment, and set it to that environment's python"
		if os.Getenv("CI") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	return python
}
