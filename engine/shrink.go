package engine

import (
	"context"
	"fmt"
)

// maxRewrite bounds the data that a pruning rewrites unasked while runs wait, in bytes.
const maxRewrite = 200_000_000

// shrink gives free space back to the disk, or notes why not. The pruning has succeeded either way.
func (p *pruner) shrink(ctx context.Context) error {
	db := p.engine.db
	space, err := db.Read(ctx).Space()
	if p.done.BytesAfter = p.done.BytesBefore; err != nil || p.DryRun {
		return err
	}
	if db.Server() != nil {
		p.done.BytesAfter, p.done.NotShrunk = space.OnDisk, "PostgreSQL reuses the freed space once it has vacuumed the tables"
		return nil
	}
	const reused = "new data reuses the freed space"
	switch {
	case space.Free == 0 && p.done.Threads+p.done.TokenEvents == 0 && !p.Shrink:
	case space.Used > maxRewrite && !p.Shrink:
		p.done.NotShrunk = fmt.Sprintf("rewriting its %d MB would hold up the server's runs: prune again with --shrink, or with the server stopped; "+
			"until then, "+reused, space.Used/1e6)
	default:
		if err := db.Rewrite(ctx); err != nil {
			p.done.NotShrunk = fmt.Sprintf("rewriting it failed (%v): see that its disk and the temporary folder each have %d MB free, and prune again; "+
				"until then, "+reused, err, space.Used/1e6+1)
		}
	}
	if err := db.EmptyLog(ctx); err != nil && p.done.NotShrunk == "" {
		p.done.NotShrunk = fmt.Sprintf("%v: prune again later", err)
	}
	space, err = db.Read(ctx).Space()
	p.done.BytesAfter = space.OnDisk
	return err
}
