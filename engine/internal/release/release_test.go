package release

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheNameIsAteliersOwn(t *testing.T) {
	shop := debug.Module{Path: "shop", Version: "v9.0.0"}
	embedding := func(replace debug.Module) *debug.BuildInfo {
		return &debug.BuildInfo{Main: shop, Deps: []*debug.Module{{Path: "atelier", Version: "v0.0.0", Replace: &replace}}}
	}
	assert.Equal(t, "v1.2.0", nameIn(&debug.BuildInfo{Main: debug.Module{Path: "atelier", Version: "v1.2.0"}}))
	assert.Equal(t, "v1.1.0", nameIn(embedding(debug.Module{Path: "example.com/atelier", Version: "v1.1.0"})))
	assert.Equal(t, "(devel)", nameIn(embedding(debug.Module{Path: "../atelier"})))
	assert.Equal(t, "(devel)", nameIn(&debug.BuildInfo{Main: shop}))
}
